//! The client's side of the proxy: standard output, and what the server owes it and has told it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::sync::{Mutex as Turns, Notify};

use super::message::{self, INTERNAL_ERROR, Message};

const ROUNDS_KEPT: usize = 64;

pub struct Client {
    output: Turns<Stdout>,
    state: Mutex<State>,
    /// Fires when the client can no longer be written to.
    pub gone: Notify,
}

#[derive(Default)]
struct State {
    /// The requests that the server has not answered, by the JSON of their ids.
    owed: HashMap<String, Message>,
    tools: HashMap<String, Value>,
    /// Allowed calls about which the server has a question, each with the state that its retry must bring.
    rounds: VecDeque<(Message, Option<Value>)>,
    version: Option<String>,
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: Option<Value>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

/// The parts of any result that the proxy needs.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Told {
    tools: Vec<Value>,
    result_type: Option<String>,
    request_state: Option<Value>,
    protocol_version: Option<String>,
}

impl Client {
    pub fn new() -> Self {
        Self { output: tokio::io::stdout().into(), state: Mutex::default(), gone: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes a message of the proxy's own.
    pub async fn tell(&self, message: Value) {
        self.write(message.to_string().into()).await;
    }

    /// Passes on a line of the server's, as it is.
    pub async fn relay(&self, line: Vec<u8>) {
        let is_batch = line.trim_ascii_start().starts_with(b"[");
        let replies =
            if is_batch { serde_json::from_slice(&line) } else { serde_json::from_slice(&line).map(|one| vec![one]) };
        replies.into_iter().flatten().for_each(|reply| _ = self.state().note(reply));
        self.write(line).await;
    }

    async fn write(&self, mut line: Vec<u8>) {
        line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
        let mut output = self.output.lock().await;
        if output.write_all(&line).await.and(output.flush().await).is_err() {
            self.gone.notify_one();
        }
    }

    /// Notes the requests in a message that goes to the server.
    pub fn expect(&self, message: &Message) {
        for member in message.members() {
            let own = || Message { text: String::new(), value: member.clone() };
            self.state().owed.extend(message::request_id(member).map(|id| (id.to_string(), own())));
        }
    }

    pub fn is_owed(&self, id: &Value) -> bool {
        self.state().owed.contains_key(&id.to_string())
    }

    pub fn owed(&self) -> Vec<Value> {
        self.state().owed.values().filter_map(|own| message::request_id(&own.value)).cloned().collect()
    }

    pub fn forget(&self, id: &Value) -> Option<Message> {
        self.state().owed.remove(&id.to_string())
    }

    /// Answers a request in the server's place, unless the server has.
    pub async fn fail(&self, id: &Value, cause: &str) {
        if self.forget(id).is_some() {
            self.tell(message::error(id, INTERNAL_ERROR, cause)).await;
        }
    }

    /// A tool's definition, if the server has listed it.
    pub fn tool(&self, name: &str) -> Value {
        self.state().tools.get(name).cloned().unwrap_or(json!({}))
    }

    /// The version that the handshake of the older generation agreed on.
    pub fn version(&self) -> Option<String> {
        self.state().version.clone()
    }

    /// Whether a call only answers the server's question about an allowed one. That holds once.
    pub fn goes_on(&self, call: &Message) -> bool {
        let is_retry = message::ROUND_KEYS.iter().any(|key| call.param(key).is_some());
        let rounds = &mut self.state().rounds;
        let is_its_round = |(first, state): &(Message, Option<Value>)| {
            first.is_same_call(call) && state.as_ref() == call.param("requestState")
        };
        is_retry && rounds.iter().position(is_its_round).and_then(|place| rounds.remove(place)).is_some()
    }
}

impl State {
    fn note(&mut self, reply: Reply) -> Option<()> {
        let request = self.owed.remove(&reply.id.filter(|_| reply.method.is_none())?.to_string())?;
        let told = || serde_json::from_str::<Told>(reply.result?.get()).ok();
        match message::method(&request.value) {
            "initialize" => self.version = told()?.protocol_version,
            "tools/list" => {
                let named = |tool: Value| Some((tool.get("name")?.as_str()?.to_owned(), tool));
                self.tools.extend(told()?.tools.into_iter().filter_map(named));
            }
            "tools/call" => {
                let told = told().filter(|told| told.result_type.as_deref() == Some("input_required"))?;
                self.rounds.push_front((request, told.request_state));
                self.rounds.truncate(ROUNDS_KEPT);
            }
            _ => {}
        }
        Some(())
    }
}
