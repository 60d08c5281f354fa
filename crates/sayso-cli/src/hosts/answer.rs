//! What a hook says, in the one shape that each host obeys. Codex runs a call whose answer has a field too many.

use serde_json::{Value, json};

use super::Host;

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// The host's own permissions decide.
    NoOpinion,
    /// Only for a host that [can ask](Host::can_ask).
    Ask(String),
    Deny(String),
}

impl Answer {
    pub fn for_host(&self, host: Host) -> Value {
        let (decision, words) = match self {
            // Cursor has no such answer, and blocks on an empty one.
            Self::NoOpinion if host == Host::Cursor => return json!({"permission": "allow"}),
            Self::NoOpinion => return json!({}),
            Self::Ask(words) => ("ask", words),
            Self::Deny(words) => ("deny", words),
        };
        match host {
            Host::Claude | Host::Codex => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": words,
            }}),
            Host::Gemini => json!({"decision": decision, "reason": words, "systemMessage": words}),
            Host::Copilot => json!({"permissionDecision": decision, "permissionDecisionReason": words}),
            Host::Cursor => json!({"permission": decision, "user_message": words, "agent_message": words}),
        }
    }
}
