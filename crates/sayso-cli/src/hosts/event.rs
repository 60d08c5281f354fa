//! What a host sends to a hook.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use sayso::{Call, GateBuilder, Home};
use sayso_effects::parse_strict;
use serde_json::{Value, json};

use super::{Host, variable};

/// Events about no call that is still to run. One with an unknown name is judged if it names a tool.
const OTHER_EVENTS: &str =
    "posttooluse posttoolusefailure aftertool aftershellexecution aftermcpexecution afterfileedit";

pub struct Event(pub Value);

impl Event {
    fn text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.0.get(key)?.as_str()).filter(|text| !text.is_empty())
    }

    /// Copilot and Cursor run the hooks in Claude Code's settings too.
    pub fn sender(&self, named: Host) -> Host {
        let has = |key| self.0.get(key).is_some();
        match named {
            Host::Claude if has("cursor_version") => Host::Cursor,
            Host::Claude if has("toolName") || (has("timestamp") && !has("tool_use_id")) => Host::Copilot,
            _ => named,
        }
    }

    /// Whether it is about something else than a call that is still to run.
    pub fn needs_no_verdict(&self) -> bool {
        let Some(name) = self.text(&["hook_event_name"]).map(str::to_lowercase) else { return false };
        let is_before = name.starts_with("pretool")
            || (name.starts_with("before") && !["beforeagent", "beforesubmitprompt"].contains(&name.as_str()));
        OTHER_EVENTS.split(' ').any(|other| other == name) || !(is_before || self.0.get("tool_name").is_some())
    }

    fn cwd(&self) -> Option<&Path> {
        self.text(&["cwd"]).or_else(|| self.workspace()).map(Path::new)
    }

    fn workspace(&self) -> Option<&str> {
        self.0.pointer("/workspace_roots/0")?.as_str()
    }

    /// The folder that the host says it was started in.
    fn named_start(&self, host: Host) -> Option<PathBuf> {
        let named = self.workspace().map(PathBuf::from).or_else(|| variable(&host.project_variable()));
        named.filter(|path| path.is_dir())
    }

    /// The same, or else the one in which it runs its hook.
    pub fn start(&self, host: Host) -> anyhow::Result<PathBuf> {
        self.named_start(host).map_or_else(env::current_dir, Ok).context("the working directory")
    }

    /// Has the policy looked for. An agent that changes directory keeps its project's rules, and gains those there.
    pub fn discover(&self, host: Host, builder: GateBuilder) -> anyhow::Result<GateBuilder> {
        let start = self.start(host)?;
        let Some(cwd) = self.cwd().filter(|cwd| cwd.is_dir()) else { return Ok(builder.discover(start)) };
        let is_known = self.named_start(host).is_some() || Home::project_of(&start)?.is_some();
        Ok(if is_known { builder.discover(start).also_heed(cwd) } else { builder.discover(cwd) })
    }

    pub fn call(&self, host: Host) -> anyhow::Result<Call> {
        let part = |key: &str| json!({key: self.0.get(key)});
        let (tool, arguments) = match self.text(&["hook_event_name"]) {
            Some("beforeShellExecution") => ("Shell".into(), part("command")),
            Some("beforeReadFile") => ("Read".into(), part("file_path")),
            _ => (self.tool()?, self.arguments()?),
        };
        let call = Call::new(tool, arguments).with_agent(host.to_string());
        let call = self.text(&["tool_use_id"]).into_iter().fold(call, Call::with_id);
        let call =
            self.text(&["conversation_id", "session_id", "sessionId"]).into_iter().fold(call, Call::with_session);
        Ok(self.cwd().into_iter().fold(call, Call::with_cwd))
    }

    /// An MCP tool is named as Claude Code and Codex name it, where the host tells its server.
    fn tool(&self) -> anyhow::Result<String> {
        let name = self.text(&["tool_name", "toolName"]).context("the event names no tool")?;
        let about = |key: &str| self.0.get("mcp_context")?.get(key)?.as_str();
        let in_server =
            about("server_name").zip(about("tool_name")).or(self.text(&["mcp_server_name"]).zip(Some(name)));
        Ok(in_server.map_or(name.into(), |(server, tool)| format!("mcp__{server}__{tool}")))
    }

    fn arguments(&self) -> anyhow::Result<Value> {
        Ok(match self.0.get("tool_input").or(self.0.get("toolArgs")) {
            Some(Value::String(text)) if text.trim_start().starts_with('{') => {
                parse_strict(text).context("the tool's arguments")?
            }
            // A patch comes as bare text.
            Some(Value::String(text)) => json!({"input": text}),
            Some(arguments @ Value::Object(_)) => arguments.clone(),
            None | Some(Value::Null) => json!({}),
            Some(_) => bail!("the tool's arguments are not a JSON object"),
        })
    }
}
