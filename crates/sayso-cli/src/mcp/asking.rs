//! Putting a held call to a person through the client, by elicitation.

use sayso::{Call, Verdict};
use serde_json::{Value, json};

use crate::show;

const LONGEST_SHOWN: usize = 4000;

/// Whether a client with these capabilities can show a form. An empty declaration means that it can.
pub fn can_ask(capabilities: Option<&Value>) -> bool {
    let modes = capabilities.and_then(|own| own.get("elicitation")?.as_object());
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

/// The `params` of an `elicitation/create`.
pub fn question(call: &Call, verdict: &Verdict) -> Value {
    let mut arguments = show::plain(&call.arguments().to_string());
    if let Some((end, _)) = arguments.char_indices().nth(LONGEST_SHOWN) {
        arguments.replace_range(end.., &format!("… The rest is not shown: see `sayso log {}`.", verdict.id()));
    }
    json!({
        "message": format!("{}\n\n{} {arguments}", show::question(verdict), show::plain(call.tool())),
        "requestedSchema": {
            "type": "object",
            "properties": {"ok": {"type": "boolean", "title": "Let this call run once"}},
            "required": ["ok"],
        },
    })
}

/// Whether the person approved. None if they gave no answer.
pub fn answer(result: Option<&Value>) -> Option<bool> {
    match result?.get("action")?.as_str()? {
        "accept" => result?.get("content")?.get("ok")?.as_bool(),
        "decline" => Some(false),
        _ => None,
    }
}
