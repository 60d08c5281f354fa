//! JSON-RPC as MCP uses it: what a client's line holds, and the replies that the proxy writes itself.

use std::collections::BTreeMap;

use sayso::CallError;
use sayso_effects::{MAX_CALL_BYTES, parse_strict};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INTERNAL_ERROR: i32 = -32603;
/// What a client adds to a call when it answers a question about it.
pub const ROUND_KEYS: [&str; 2] = ["requestState", "inputResponses"];
const KEYS: [&str; 5] = ["id", "method", "params", "name", "arguments"];

/// A line from the client that can be read in only one way.
#[derive(Clone)]
pub struct Message {
    pub text: String,
    pub value: Value,
}

/// What can still be told of a line that is refused.
#[derive(Default, Deserialize)]
pub struct Outline {
    pub id: Option<Value>,
    pub method: Option<IgnoredAny>,
}

impl Outline {
    pub fn of(line: &[u8]) -> Self {
        serde_json::from_slice(line).ok().filter(|_| line.trim_ascii_start().starts_with(b"{")).unwrap_or_default()
    }
}

impl Message {
    pub fn read(line: &[u8]) -> Result<Self, String> {
        if line.len() > MAX_CALL_BYTES {
            return Err(CallError::TooLarge.to_string());
        }
        let text = str::from_utf8(line).map_err(|_| "the message is not UTF-8")?;
        let value = parse_strict(text).map_err(|error| error.to_string())?;
        // To JSON this is a space, but a server that ends lines there would find a second message inside.
        let message = Self { text: text.trim_start_matches('\u{feff}').trim_end().replace('\r', " "), value };
        for member in message.members() {
            let fields = member.as_object().ok_or("a message must be a JSON object")?;
            let params = member.get("params").and_then(Value::as_object).filter(|_| is_call(member));
            // Some servers' parsers ignore the case of a key.
            let is_lookalike =
                |key: &&String| KEYS.iter().any(|own| own != key && own.to_uppercase() == key.to_uppercase());
            if let Some(key) = fields.keys().chain(params.into_iter().flat_map(|own| own.keys())).find(is_lookalike) {
                return Err(format!("the key `{key}` must be in lower case"));
            }
            if member.get("method").is_some_and(|method| !method.is_string()) {
                return Err("`method` must be a string".into());
            }
        }
        Ok(message)
    }

    /// Itself, or the members of a batch.
    pub fn members(&self) -> &[Value] {
        self.value.as_array().map_or(std::slice::from_ref(&self.value), Vec::as_slice)
    }

    pub fn param(&self, key: &str) -> Option<&Value> {
        self.value.get("params")?.get(key).filter(|value| !value.is_null())
    }

    /// What a request of the newer generation says of its client.
    pub fn meta(&self, key: &str) -> Option<&Value> {
        self.param("_meta")?.get(format!("io.modelcontextprotocol/{key}"))
    }

    pub fn is_same_call(&self, other: &Self) -> bool {
        ["name", "arguments"].iter().all(|key| self.param(key) == other.param(key))
    }

    /// This retry with the round that `first` had, and so without the proxy's own. Numbers keep their digits.
    pub fn with_round_of(&self, first: &Self) -> Result<Self, String> {
        let rebuild = || {
            let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(&self.text)?;
            let mut params: BTreeMap<String, Box<RawValue>> =
                serde_json::from_str(fields.get("params").map_or("{}", |params| params.get()))?;
            for key in ROUND_KEYS {
                params.remove(key);
                params.extend(first.param(key).map(to_raw_value).transpose()?.map(|value| (key.into(), value)));
            }
            fields.insert("params".into(), to_raw_value(&params)?);
            serde_json::to_vec(&fields)
        };
        Self::read(&rebuild().map_err(|error| error.to_string())?)
    }
}

pub fn method(message: &Value) -> &str {
    message.get("method").and_then(Value::as_str).unwrap_or_default()
}

pub fn is_call(message: &Value) -> bool {
    method(message).trim().to_uppercase() == "TOOLS/CALL"
}

/// The id of a message that wants an answer.
pub fn request_id(message: &Value) -> Option<&Value> {
    message.get("id").filter(|id| (id.is_string() || id.is_number()) && message.get("method").is_some())
}

pub fn result(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn error(id: &Value, code: i32, cause: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": format!("Sayso: {cause}")}})
}

/// The answer to a call that will not run. It is a result, so that the model reads it.
pub fn refusal(id: &Value, call: &Message, words: &str) -> Value {
    // Such a caller waits for a task's handle, and could not read a result.
    if call.param("task").is_some() {
        return error(id, INVALID_REQUEST, words);
    }
    result(id, json!({"resultType": "complete", "isError": true, "content": [{"type": "text", "text": words}]}))
}
