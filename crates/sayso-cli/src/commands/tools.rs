//! Reads tool definitions, as OpenAI, Anthropic and MCP write them.

use anyhow::Context;
use sayso::Call;
use serde_json::{Map, Value, json};

/// Each tool as a call, with its description and a placeholder for each argument.
pub fn placeholders(definitions: &Value) -> anyhow::Result<Vec<Call>> {
    let list = ["/result/tools", "/tools", ""].iter().find_map(|place| definitions.pointer(place)?.as_array());
    let list = list.context("expected an array of tool definitions, or an object that has one as `tools`")?;
    list.iter().zip(1..).map(|(tool, number)| placeholder(tool).with_context(|| format!("tool {number}"))).collect()
}

fn placeholder(definition: &Value) -> anyhow::Result<Call> {
    let tool = definition.get("function").unwrap_or(definition);
    let name = tool.get("name").or(tool.get("type")).and_then(Value::as_str).context("it has no `name`")?;
    let schema = ["parameters", "input_schema", "inputSchema"].iter().find_map(|key| tool.get(key));
    let properties = schema.and_then(|schema| schema.get("properties")?.as_object()).into_iter().flatten();
    let arguments: Map<String, Value> =
        properties.filter_map(|(key, schema)| Some((key.clone(), sample(schema)?))).collect();
    let about = json!({"description": tool.get("description"), "annotations": tool.get("annotations")});
    Ok(Call::from_json(&json!({"tool": name, "arguments": arguments, "context": {"tool": about}}).to_string())?)
}

fn sample(schema: &Value) -> Option<Value> {
    match schema.get("type").and_then(Value::as_str) {
        Some("boolean" | "object") => None,
        Some("number" | "integer") => Some(1.into()),
        _ => Some(schema.pointer("/enum/0").cloned().unwrap_or_else(|| "x".into())),
    }
}
