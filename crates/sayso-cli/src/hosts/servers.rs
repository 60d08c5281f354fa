//! Puts the proxy in front of the servers in a client's MCP configuration, and takes it away again.

use anyhow::ensure;
use sayso_effects::words::plain;
use serde_json::{Map, Value, json};

use super::line::{is_sayso, merged};

const LISTS: [&str; 3] = ["mcpServers", "servers", "mcp_servers"];
const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];
/// The keys that mean the same whichever way a server is reached.
const COMMON_KEYS: &str = "type headers tools disabled enabled timeout trust description includeTools excludeTools";
/// A variable that remembers how a server's address was written: its key, and then its `type` if it had one.
const WAS: &str = "SAYSO_WAS";

type Server = Map<String, Value>;

/// Each server's name and entry, and its project where the file has several.
fn servers(settings: &mut Value) -> Vec<(&String, &mut Server, Option<&String>)> {
    let mut found = Vec::new();
    for (key, value) in settings.as_object_mut().into_iter().flatten() {
        let members = value.as_object_mut().into_iter().flatten();
        match key.as_str() {
            key if LISTS.contains(&key) => {
                found.extend(members.filter_map(|(name, own)| Some((name, own.as_object_mut()?, None))))
            }
            // Claude Code keeps a list for each project in the user's file.
            "projects" => found.extend(members.flat_map(|(folder, project)| {
                servers(project).into_iter().map(move |(name, own, _)| (name, own, Some(folder)))
            })),
            _ => {}
        }
    }
    found
}

fn arguments(server: &Server) -> Vec<Value> {
    server.get("args").and_then(Value::as_array).cloned().unwrap_or_default()
}

/// The proxy's flags, and the words from `--` or `--url` on, if it stands before this server.
fn wrapping(server: &Server) -> Option<(Vec<String>, Vec<Value>)> {
    let words = arguments(server);
    (is_sayso(server.get("command")?.as_str()?) && words.first()? == "mcp").then_some(())?;
    let (flags, rest) = words.split_at(words.iter().position(|word| word == "--" || word == "--url")?);
    Some((flags.iter().skip(1).map(plain).collect(), rest.into()))
}

/// A server in a configuration.
pub struct Listed {
    pub name: String,
    /// The program of the proxy before it, if there is one.
    pub proxy: Option<String>,
    pub only_watches: bool,
}

pub fn listed(settings: &mut Value) -> Vec<Listed> {
    let own = |(name, server, _): (&String, &mut Server, _)| {
        let flags = wrapping(server).map(|(flags, _)| flags);
        let proxy = flags.as_ref().and(server.get("command")).map(plain);
        Listed { name: name.clone(), proxy, only_watches: flags.into_iter().flatten().any(|flag| flag == "--watch") }
    };
    servers(settings).into_iter().map(own).collect()
}

/// Whose policy a proxy is to use.
pub enum Project<'a> {
    /// That of the folder in which the client starts it.
    Any,
    /// The same, unless it has been told another.
    AsItWas,
    Named(&'a str),
}

/// Wraps each server. Returns a warning for each that was left as it is.
pub fn wrap(settings: &mut Value, program: &str, flags: &[String], project: &Project) -> anyhow::Result<Vec<String>> {
    let (all, mut warnings) = (servers(settings), Vec::new());
    ensure!(!all.is_empty(), "it lists no MCP server");
    for (name, server, own_project) in all {
        let (mut earlier, rest) = wrapping(server).unwrap_or_else(|| (vec![format!("--name={name}")], Vec::new()));
        earlier.retain(|flag| !(matches!(project, Project::Any) && flag.starts_with("--project=")));
        let folder =
            own_project.map(String::as_str).or(if let Project::Named(own) = project { Some(own) } else { None });
        let flags = [flags.into(), Vec::from_iter(folder.map(|own| format!("--project={own}")))].concat();
        let start = ["mcp".into()].into_iter().chain(merged(&earlier, &flags)).map(Value::from);
        let rest = match server.get("command") {
            _ if !rest.is_empty() => Ok(rest),
            Some(command) if command.is_string() && server.get("args").is_none_or(Value::is_array) => {
                Ok([vec![json!("--"), command.clone()], arguments(server)].concat())
            }
            Some(_) => Err("its command is not a program with a list of `args`"),
            None => by_url(server),
        };
        match rest {
            Ok(rest) => {
                server.extend([("command".into(), program.into()), ("args".into(), start.chain(rest).collect())])
            }
            Err(cause) => warnings.push(format!("`{name}` is not gated: {cause}")),
        }
    }
    Ok(warnings)
}

/// Headers go into variables, as any user of a machine can see a command's arguments.
fn by_url(server: &mut Server) -> Result<Vec<Value>, &'static str> {
    let (key, url) = URL_KEYS
        .iter()
        .find_map(|key| Some((*key, server.get(*key)?.as_str()?.to_owned())))
        .ok_or("it has no command or URL")?;
    let kind = server.get("type").and_then(Value::as_str).map(String::from);
    let headers = server.get("headers").and_then(Value::as_object).cloned().unwrap_or_default();
    let parsed = reqwest::Url::parse(&url).ok();
    let is_local = parsed.as_ref().is_some_and(sayso_server::is_local);
    if kind.as_deref() == Some("sse") || parsed.is_some_and(|url| url.path().ends_with("/sse")) {
        return Err("it uses SSE, the transport that came before streamable HTTP");
    }
    if (headers.is_empty() && !is_local)
        || server.keys().any(|own| own != key && !COMMON_KEYS.split(' ').any(|common| common == own))
    {
        return Err(
            "it may sign in through the client, which the proxy cannot do; if it does not, give it the command `sayso mcp --url URL`",
        );
    }
    let mut variables =
        Map::from_iter([(WAS.into(), json!(format!("{key} {}", kind.as_deref().unwrap_or_default()).trim()))]);
    let mut words = vec![json!("--url"), json!(url)];
    for (number, (name, value)) in headers.into_iter().enumerate() {
        words.extend([json!("--header-from"), json!(format!("{name}=SAYSO_HEADER_{number}"))]);
        variables.insert(format!("SAYSO_HEADER_{number}"), value);
    }
    server.retain(|own, _| own != key && own != "headers");
    server.extend(kind.map(|_| ("type".into(), json!("stdio"))).into_iter().chain([("env".into(), variables.into())]));
    Ok(words)
}

pub fn unwrap(settings: &mut Value) {
    servers(settings).into_iter().for_each(|(_, server, _)| _ = unwrap_one(server));
}

fn unwrap_one(server: &mut Server) -> Option<()> {
    let (_, words) = wrapping(server)?;
    if let Some((command, rest)) = words.splitn(2, |word| word == "--").nth(1).and_then(<[Value]>::split_first) {
        server.extend([("command".into(), command.clone()), ("args".into(), rest.into())]);
        server.retain(|key, _| key != "args" || !rest.is_empty());
        return Some(());
    }
    let variables = server.get("env")?.clone();
    let mut was = variables.get(WAS)?.as_str()?.split(' ');
    let after = |flag: &'static str| {
        words.windows(2).filter(move |pair| pair.first() == Some(&json!(flag))).filter_map(<[Value]>::last)
    };
    let header = |word: &Value| {
        word.as_str()?.split_once('=').and_then(|(name, own)| Some((name.to_owned(), variables.get(own)?.clone())))
    };
    let headers: Server = after("--header-from").filter_map(header).collect();
    server.insert(was.next()?.into(), after("--url").next()?.clone());
    let others = server.get_mut("env")?.as_object_mut()?;
    others.retain(|key, _| key != WAS && !key.starts_with("SAYSO_HEADER_"));
    let has_others = !others.is_empty();
    server.retain(|key, _| key != "command" && key != "args" && (key != "env" || has_others));
    server.extend(was.next().map(|kind| ("type".into(), kind.into())));
    server.extend((!headers.is_empty()).then(|| ("headers".into(), headers.into())));
    Some(())
}
