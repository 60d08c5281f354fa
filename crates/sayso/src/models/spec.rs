//! Models by name.

use std::env;
use std::sync::Arc;

use super::{Chat, EMBEDDED, Embedded, SystemOne};
use crate::decide::{Error, Model};

/// The variable that holds the key for a server that has no preset of its own. It need not be set.
const OWN_KEY: &str = "SAYSO_API_KEY";
const PATH: &str = "/v1/systemone";

/// Each service's name, base URL, default model, and the variable that holds its key.
const PRESETS: [[&str; 4]; 7] = [
    ["jev", "https://api.typesafe.ai", "jev-latest", "TYPESAFE_API_KEY"],
    ["openrouter", "https://openrouter.ai/api", "~typesafe/jev-latest", "OPENROUTER_API_KEY"],
    ["vercel", "https://ai-gateway.vercel.sh/typesafe", "typesafe-ai/jev", "AI_GATEWAY_API_KEY"],
    ["ollama", "http://localhost:11434", "", OWN_KEY],
    ["llama.cpp", "http://localhost:8080", "", OWN_KEY],
    ["systemone", "", "", OWN_KEY],
    ["chat", "", "", OWN_KEY],
];

/// The model that `spec` names: `embedded`, a System One server's URL, or `SERVICE[:MODEL][@URL]`.
///
/// The services are `jev`, `openrouter`, `vercel`, `ollama`, `llama.cpp`, `systemone` and `chat`. Keys come from the
/// environment, and a missing one is an error here.
pub fn named(spec: &str) -> Result<Arc<dyn Model>, Error> {
    if spec == EMBEDDED {
        return Ok(Arc::new(Embedded::new()));
    }
    let Remote { is_chat, url, model, key } = Remote::of(spec, |name| env::var(name).ok())?;
    Ok(if is_chat {
        Arc::new(key.into_iter().fold(Chat::new(&url, model)?, Chat::with_key))
    } else {
        Arc::new(key.into_iter().fold(SystemOne::new(&url, model)?, SystemOne::with_key))
    })
}

struct Remote {
    is_chat: bool,
    url: String,
    model: String,
    key: Option<String>,
}

impl Remote {
    fn of(spec: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let variable =
            |name: &str| environment(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let (head, url) = match spec.find("http://").into_iter().chain(spec.find("https://")).min() {
            Some(0) => ("systemone", Some(spec)),
            Some(start) => (spec.get(..start).unwrap_or_default().trim_end_matches('@'), spec.get(start..)),
            None => (spec, None),
        };
        let (service, model) = head.split_once(':').map_or((head, None), |(service, model)| (service, Some(model)));
        let wrong = |cause: String| Err(Error::Setup(cause));
        let Some([_, own_url, own_model, key_name]) = PRESETS.into_iter().find(|[name, ..]| *name == service) else {
            return wrong(format!(
                "there is no model `{service}`: use embedded, a URL, {}",
                PRESETS.map(|[name, ..]| name).join(", ")
            ));
        };
        let of_jev = |name| variable(name).filter(|_| service == "jev");
        let base = url.map(Into::into).or_else(|| of_jev("TYPESAFE_BASE_URL")).unwrap_or_else(|| own_url.into());
        let model =
            model.map(Into::into).or_else(|| of_jev("TYPESAFE_DEFAULT_MODEL")).unwrap_or_else(|| own_model.into());
        let key = variable(key_name);
        match &key {
            _ if base.is_empty() => return wrong(format!("`{service}` needs a URL: {service}:MODEL@URL")),
            _ if model.is_empty() && service == "ollama" => {
                return wrong("`ollama` needs a model's name: ollama:MODEL".into());
            }
            None if key_name != OWN_KEY => return wrong(format!("the model `{service}` needs a key: set {key_name}")),
            Some(key) if !key.chars().all(|c| c.is_ascii_graphic()) => {
                return wrong(format!("{key_name} holds more than a key"));
            }
            _ => {}
        }
        // A URL that the user gives is the whole address if it has a path of its own.
        let base = base.trim_end_matches('/');
        let is_whole = url.is_some() && base.matches('/').count() > 2 && !base.ends_with("/v1");
        let url =
            if is_whole || service == "chat" { base.into() } else { format!("{}{PATH}", base.trim_end_matches("/v1")) };
        Ok(Self { is_chat: service == "chat", url, model, key })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_gives_an_address_a_model_and_only_its_own_key() {
        for (spec, expected) in [
            ("jev", "https://api.typesafe.ai/v1/systemone jev-latest TYPESAFE_API_KEY"),
            ("openrouter", "https://openrouter.ai/api/v1/systemone ~typesafe/jev-latest OPENROUTER_API_KEY"),
            ("vercel", "https://ai-gateway.vercel.sh/typesafe/v1/systemone typesafe-ai/jev AI_GATEWAY_API_KEY"),
            ("ollama:clef:4b", "http://localhost:11434/v1/systemone clef:4b SAYSO_API_KEY"),
            ("llama.cpp@http://box.example:81/", "http://box.example:81/v1/systemone  SAYSO_API_KEY"),
            ("https://box.example/decide", "https://box.example/decide  SAYSO_API_KEY"),
            ("chat:small@http://box.example/v1", "http://box.example/v1 small SAYSO_API_KEY"),
        ] {
            let Remote { url, model, key, .. } =
                Remote::of(spec, |name| name.ends_with("KEY").then(|| name.into())).unwrap();
            assert_eq!(format!("{url} {model} {}", key.unwrap()), expected);
        }
    }
}
