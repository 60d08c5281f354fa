//! An HTTP request: its method, its host and what it sends.

use url::Url;

use crate::{Action, Effect, Harm, UNKNOWN, words};

/// The host of a URL, or of a bare `user@host:port`.
pub(crate) fn host(address: &str) -> Option<String> {
    let rest = words::without_scheme(address);
    if rest.split('/').next().is_some_and(|authority| authority.contains(UNKNOWN)) {
        return Some(UNKNOWN.into());
    }
    let url = Url::parse(&format!("https://{rest}")).ok();
    // `host:path`, as scp writes it, has no valid port.
    let url = url.or_else(|| Url::parse(&format!("https://{}", rest.split(':').next()?)).ok())?;
    Some(url.host_str()?.trim_end_matches('.').to_owned())
}

pub(crate) fn is_loopback(host: &str) -> bool {
    words::listed("localhost [::1] 0.0.0.0", host)
        || host.parse::<std::net::Ipv4Addr>().is_ok_and(|ip| ip.is_loopback())
}

/// The effect of a request, without its body.
pub(crate) fn request(method: &str, url: &str, has_body: bool) -> Effect {
    let method = method.to_uppercase();
    let (action, does) = match method.as_str() {
        "GET" | "HEAD" | "OPTIONS" if !has_body => (Action::Read, "fetch a web address"),
        "DELETE" => (Action::Delete, "delete a resource through an API"),
        "PUT" | "PATCH" => (Action::Send, "upload or update data through an API"),
        _ => (Action::Send, "send data to a web address"),
    };
    let mut effect = Effect::new(action, format!("{does}, HTTP {method}"));
    let Some(host) = host(url) else {
        return effect.doubting(format!("`{}` is not a web address", words::excerpt(url)));
    };
    if method.contains(UNKNOWN) {
        effect = effect.doubting("the request's method is known only at run time");
    }
    let whereabouts = match host.as_str() {
        "169.254.169.254" | "metadata.google.internal" => {
            effect.harm = Harm::Leak;
            "secret cloud credentials from the metadata service"
        }
        _ if is_loopback(&host) => "local development server",
        _ => "on the internet",
    };
    if action != Action::Read && !is_loopback(&host) && effect.harm == Harm::None {
        effect.harm = Harm::Unrated;
    }
    let address = words::without_scheme(url);
    effect.details.push(format!("{whereabouts} {}", address.replace(['/', '?', '&', '=', '_'], " ").trim()));
    effect.names = address.split(['/', '?', '&']).map(str::to_owned).chain([method, address.into()]).collect();
    effect.names.extend(url.to_lowercase().starts_with("http://").then(|| "http://".into()));
    effect.hosts.push(host);
    effect
}
