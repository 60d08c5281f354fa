//! The shapes in which Sayso, OpenAI, Anthropic, MCP and the coding agents write a call.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::call::Context;
use crate::{Call, CallError, parse_strict};

const NAME_KEYS: [&str; 3] = ["tool", "name", "tool_name"];
const ARGUMENT_KEYS: [&str; 5] = ["arguments", "input", "tool_input", "args", "parameters"];
const ID_KEYS: [&str; 3] = ["call_id", "id", "tool_use_id"];

/// The calls in a JSON value: one call, or an assistant message that holds several.
pub fn calls_in(value: &Value) -> Result<Vec<Call>, CallError> {
    let fields = value.as_object().ok_or_else(|| shape("a call must be a JSON object with `tool` and `arguments`"))?;
    if fields.contains_key("tool") {
        return Ok(vec![call(fields, fields)?]);
    }
    if let Some(method) = fields.get("method") {
        return match fields.get("params") {
            Some(Value::Object(params)) if method == "tools/call" => Ok(vec![call(fields, params)?]),
            _ => Err(shape("an MCP request must have the method `tools/call`, and `params`")),
        };
    }
    if let Some(Value::Object(function)) = fields.get("function") {
        return Ok(vec![call(fields, function)?]);
    }
    let listed = |key| fields.get(key).and_then(Value::as_array).into_iter().flatten();
    let blocks = listed("content").filter(|block| block.get("type").is_some_and(|kind| kind == "tool_use"));
    let inner = listed("tool_calls").chain(blocks).map(calls_in).collect::<Result<Vec<_>, _>>()?.concat();
    Ok(if inner.is_empty() { vec![call(fields, fields)?] } else { inner })
}

fn call(envelope: &Map<String, Value>, body: &Map<String, Value>) -> Result<Call, CallError> {
    let tool = match NAME_KEYS.iter().find_map(|key| body.get(*key)) {
        Some(Value::String(tool)) if !tool.trim().is_empty() => tool.clone(),
        Some(_) => return Err(shape("`tool` must be the tool's name, as a string")),
        None => return Err(shape("the call has no `tool`")),
    };
    let arguments = match ARGUMENT_KEYS.iter().find_map(|key| body.get(*key)) {
        None | Some(Value::Null) => Value::Object(Map::new()),
        Some(Value::String(text)) if text.trim().is_empty() => Value::Object(Map::new()),
        Some(Value::String(text)) => parse_strict(text).map_err(|error| shape(format!("in `arguments`: {error}")))?,
        Some(other) => other.clone(),
    };
    if !arguments.is_object() {
        return Err(shape("`arguments` must be a JSON object"));
    }
    let id = ID_KEYS.iter().find_map(|key| envelope.get(*key).filter(|id| !id.is_null()));
    let context = match envelope.get("context") {
        None | Some(Value::Null) => Context::default(),
        Some(context) => Context::deserialize(context).map_err(|error| shape(format!("in `context`: {error}")))?,
    };
    Ok(Call { id: id.map(crate::words::plain), tool, arguments, context })
}

fn shape(cause: impl Into<String>) -> CallError {
    CallError::Shape(cause.into())
}
