//! A proposed tool call.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Risk, ToolMetadata};

/// The largest call that is read.
pub const MAX_CALL_BYTES: usize = 8 << 20;
/// The deepest nesting that is read, in JSON and in commands.
pub const MAX_NESTING: usize = 64;

/// A tool call that an agent proposes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Call {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) context: Context,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub(crate) struct Context {
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    messages: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<ToolInfo>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object with `description` and `annotations`")]
struct ToolInfo {
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    risk_level: Option<Risk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    capabilities: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requires_approval: Option<bool>,
}

/// Why some input is not a call.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The input is past the size limit.
    #[error("the call is past the limit of 8 MiB")]
    TooLarge,
    /// The arguments are past the nesting limit.
    #[error("the call is past the nesting limit of 64")]
    TooDeep,
    /// The input is not JSON, repeats a key or nests too deeply.
    #[error("{cause} (column {column})")]
    #[non_exhaustive]
    Json {
        /// The line of the fault, from 1.
        line: usize,
        /// The column of the fault, from 1.
        column: usize,
        /// What is wrong there.
        cause: String,
    },
    /// The input is JSON, but of another shape.
    #[error("{0}")]
    Shape(String),
}

impl Call {
    /// A call of `tool` with `arguments`, which is normally a JSON object.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self { id: None, tool: tool.into(), arguments, context: Context::default() }
    }

    /// A call that runs a shell command.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::new("shell", serde_json::json!({ "command": command.into() }))
    }

    /// Reads one call, in Sayso's shape or as OpenAI, Anthropic or MCP write it.
    pub fn from_json(text: &str) -> Result<Self, CallError> {
        match <[Self; 1]>::try_from(Self::all_from_json(text)?) {
            Ok([call]) => Ok(call),
            Err(calls) => Err(CallError::Shape(format!("expected one call, found {}", calls.len()))),
        }
    }

    /// Reads every call in one JSON value, such as an assistant message with several tool calls.
    pub fn all_from_json(text: &str) -> Result<Vec<Self>, CallError> {
        crate::calls_in(&crate::parse_strict(text)?)
    }

    /// Sets the caller's id for this call, which its verdict repeats.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Sets the directory that relative paths start from. The default is this process's.
    #[must_use]
    pub fn with_cwd(mut self, cwd: impl Into<PathBuf>) -> Self {
        self.context.cwd = Some(cwd.into());
        self
    }

    /// Sets the tool's own description, which helps where its name says little.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.context.tool.get_or_insert_default().description = Some(description.into());
        self
    }

    /// Sets the hints that an MCP server gives of the tool, such as `destructiveHint`. They can only tighten.
    #[must_use]
    pub fn with_annotations(mut self, annotations: Map<String, Value>) -> Self {
        self.context.tool.get_or_insert_default().annotations = Some(annotations);
        self
    }

    /// The caller's id for this call.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The tool's arguments.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The directory that the call names as its own.
    pub fn cwd(&self) -> Option<&Path> {
        self.context.cwd.as_deref()
    }

    /// Sets the conversation that the call belongs to.
    #[must_use]
    pub fn with_session(mut self, session: impl Into<String>) -> Self {
        self.context.session = Some(session.into());
        self
    }

    /// The conversation that the call belongs to.
    pub fn session(&self) -> Option<&str> {
        self.context.session.as_deref()
    }

    /// Sets the name of the agent that makes the call.
    #[must_use]
    pub fn with_agent(mut self, agent: impl Into<String>) -> Self {
        self.context.agent = Some(agent.into());
        self
    }

    /// The name of the agent that makes the call.
    pub fn agent(&self) -> Option<&str> {
        self.context.agent.as_deref()
    }

    /// Sets the id of the run that the call belongs to.
    #[must_use]
    pub fn with_run(mut self, run: impl Into<String>) -> Self {
        self.context.run = Some(run.into());
        self
    }

    /// The id of the run that the call belongs to.
    pub fn run(&self) -> Option<&str> {
        self.context.run.as_deref()
    }

    /// Sets the id of the trace that the call belongs to.
    #[must_use]
    pub fn with_trace(mut self, trace: impl Into<String>) -> Self {
        self.context.trace = Some(trace.into());
        self
    }

    /// The id of the trace that the call belongs to.
    pub fn trace(&self) -> Option<&str> {
        self.context.trace.as_deref()
    }

    /// Sets the conversation so far, which only code policies see.
    #[must_use]
    pub fn with_messages(mut self, messages: Vec<Value>) -> Self {
        self.context.messages = Some(messages);
        self
    }

    /// The conversation so far.
    pub fn messages(&self) -> &[Value] {
        self.context.messages.as_deref().unwrap_or_default()
    }

    /// Sets the caller's own data, such as a user's tier. No judge sees it.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Value) -> Self {
        self.context.metadata = Some(metadata);
        self
    }

    /// The caller's own data: null if there is none.
    pub fn metadata(&self) -> &Value {
        self.context.metadata.as_ref().unwrap_or(&Value::Null)
    }

    /// Sets what the tool's author says of it.
    #[must_use]
    pub fn with_tool_metadata(mut self, metadata: ToolMetadata) -> Self {
        let tool = self.context.tool.get_or_insert_default();
        (tool.category, tool.risk_level) = (metadata.category, metadata.risk_level);
        (tool.capabilities, tool.requires_approval) = (Some(metadata.capabilities), Some(metadata.requires_approval));
        self
    }

    /// What the tool's author says of it.
    pub fn tool_metadata(&self) -> ToolMetadata {
        self.context.tool.as_ref().map_or_else(ToolMetadata::new, |tool| ToolMetadata {
            category: tool.category.clone(),
            risk_level: tool.risk_level,
            capabilities: tool.capabilities.clone().unwrap_or_default(),
            requires_approval: tool.requires_approval == Some(true),
        })
    }

    pub(crate) fn description(&self) -> Option<&str> {
        self.context.tool.as_ref()?.description.as_deref()
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<bool> {
        self.context.tool.as_ref()?.annotations.as_ref()?.get(name)?.as_bool()
    }

    /// Holds a call that was built in code to the limits of one that was read from JSON.
    pub fn check_limits(&self) -> Result<(), CallError> {
        let mut bytes = self.tool.len();
        let mut pending = vec![(&self.arguments, 1), (self.metadata(), 1)];
        while let Some((value, depth)) = pending.pop() {
            match value {
                Value::Array(_) | Value::Object(_) if depth > MAX_NESTING => return Err(CallError::TooDeep),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Value::Object(fields) => {
                    bytes += fields.keys().map(String::len).sum::<usize>();
                    pending.extend(fields.values().map(|item| (item, depth + 1)));
                }
                other => bytes += other.as_str().map_or(1, str::len),
            }
        }
        if bytes > MAX_CALL_BYTES { Err(CallError::TooLarge) } else { Ok(()) }
    }
}
