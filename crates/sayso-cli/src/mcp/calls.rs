//! Decides about tool calls, and holds them meanwhile.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anstream::eprintln;
use anyhow::{Context, anyhow};
use sayso::journal::Reviewer;
use sayso::{Call, Gate, GateBuilder, Journal, Outcome, Verdict};
use serde_json::{Value, json};
use tokio::sync::{Mutex as Turns, oneshot, watch};
use tokio::time::sleep;

use super::asking;
use super::client::Client;
use super::message::{self, Message};
use crate::show;

const POLL: Duration = Duration::from_millis(100);
const QUESTIONS_KEPT: usize = 64;
/// Starts the ids and states that are the proxy's own.
const OWN: &str = "sayso-";

/// How calls are judged.
pub struct Terms {
    /// A gate is built for each call, so that an edited policy counts at once.
    pub builder: GateBuilder,
    /// None where people answer at a team's server, and not here.
    pub journal: Option<Journal>,
    pub agent: String,
    pub wait: Duration,
    pub only_watches: bool,
}

pub struct Calls {
    terms: Terms,
    client: Arc<Client>,
    session: String,
    /// Calls are judged in the order in which they came.
    turn: Turns<()>,
    state: Mutex<State>,
    /// Set when the client's input has ended, so that no answer can come from it.
    pub is_closing: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    can_ask: bool,
    /// Questions of the older generation, by their ids.
    asked: HashMap<String, oneshot::Sender<Value>>,
    /// Those of the newer: the state that a retry must bring, the call, and its verdict's id.
    rounds: VecDeque<(String, Message, String)>,
}

pub enum Fate {
    Forward(Message),
    Reply(Value),
}

/// A text that the server cannot guess.
fn unguessable() -> anyhow::Result<String> {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(|_| anyhow!("no random bytes"))?;
    Ok(format!("{OWN}{:032x}", u128::from_be_bytes(bytes.expose())))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, sayso::Error> + Send + 'static,
) -> anyhow::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.context("Sayso failed")??)
}

impl Calls {
    pub fn new(terms: Terms, client: Arc<Client>) -> anyhow::Result<Self> {
        let (turn, state, is_closing) = Default::default();
        Ok(Self { terms, client, session: unguessable()?, turn, state, is_closing })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Learns from a message that is no call, and says whether it was meant for the proxy alone.
    pub fn takes(&self, message: &Value) -> bool {
        if message::method(message) == "initialize" {
            self.state().can_ask = asking::can_ask(message.pointer("/params/capabilities"));
        }
        let id = message.get("id").and_then(Value::as_str).filter(|_| message.get("method").is_none());
        let waiter = id.and_then(|id| self.state().asked.remove(id));
        waiter.map(|waiter| waiter.send(message.clone())).is_some()
    }

    /// Takes back the questions about calls that were cancelled, or answered elsewhere.
    pub async fn withdraw(&self) {
        let stale: Vec<String> =
            self.state().asked.iter().filter(|(_, waiter)| waiter.is_closed()).map(|(id, _)| id.clone()).collect();
        for id in stale {
            // An answer may still come, and must not reach the server.
            let (waiter, late) = oneshot::channel();
            self.state().asked.insert(id.clone(), waiter);
            tokio::spawn(late);
            self.client
                .tell(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}))
                .await;
        }
    }

    pub async fn fate(&self, id: &Value, call: Message) -> Fate {
        match self.decide(id, call.clone()).await {
            Ok(fate) => fate,
            Err(error) if self.terms.only_watches => {
                eprintln!("{}", show::error(&format!("{error:#}")));
                Fate::Forward(call)
            }
            Err(error) => Fate::Reply(message::refusal(id, &call, &show::failure(&error))),
        }
    }

    async fn decide(&self, id: &Value, mut message: Message) -> anyhow::Result<Fate> {
        let turn = self.turn.lock().await;
        let mut was_asked = false;
        if let Some(state) =
            message.param("requestState").and_then(Value::as_str).filter(|state| state.starts_with(OWN))
        {
            let (first, verdict) =
                self.round(state, &message).context("this answer is not for this call, or was used")?;
            self.record(verdict, asking::answer(message.param("inputResponses").and_then(|all| all.get("gate"))))
                .await?;
            (message, was_asked) = (message.with_round_of(&first).map_err(anyhow::Error::msg)?, true);
        } else if self.client.goes_on(&message) {
            return Ok(Fate::Forward(message));
        }
        let call = Arc::new(self.call(id, &message)?);
        let (builder, only_watches, own) = (self.terms.builder.clone(), self.terms.only_watches, call.clone());
        let (gate, mut verdict) = blocking(move || {
            let gate = builder.build()?;
            let verdict = if only_watches { gate.watch(&own) } else { gate.try_check(&own) }?;
            Ok((Arc::new(gate), verdict))
        })
        .await?;
        drop(turn);

        if verdict.is_queued() && !was_asked {
            let may_ask = verdict.outcome() == Outcome::Ask && self.terms.journal.is_some();
            if may_ask && asking::can_ask(message.meta("clientCapabilities")) {
                return self.open_round(id, message, &call, &verdict).map(Fate::Reply);
            }
            // The queue is watched while a form is open, as the person may answer in either place.
            let (end, asked) = (OnceLock::new(), verdict.clone());
            let ask = async {
                let was_shown = may_ask && self.state().can_ask && self.ask(&call, &asked).await?;
                if !was_shown {
                    eprintln!("{}", show::stop(&asked, self.terms.journal.is_none()));
                }
                end.get_or_init(|| Instant::now() + if was_shown { Duration::ZERO } else { self.terms.wait });
                std::future::pending::<anyhow::Result<Verdict>>().await
            };
            verdict = tokio::select! {
                biased;
                failed = ask => failed?,
                last = self.wait(gate, call.clone(), verdict, &end) => last?,
            };
        }
        Ok(match verdict.is_allowed() || only_watches {
            true => Fate::Forward(message),
            false => Fate::Reply(message::refusal(id, &message, &show::stop(&verdict, self.terms.journal.is_none()))),
        })
    }

    fn call(&self, id: &Value, message: &Message) -> anyhow::Result<Call> {
        let name = message.param("name").and_then(Value::as_str).context("the call names no tool")?;
        let arguments = message.param("arguments").cloned().unwrap_or(json!({}));
        anyhow::ensure!(arguments.is_object(), "`arguments` must be a JSON object");
        let tool = self.client.tool(name);
        let call = Call::new(name, arguments).with_id(sayso_effects::words::plain(id));
        let call = tool.get("description").and_then(Value::as_str).into_iter().fold(call, Call::with_description);
        let call =
            tool.get("annotations").and_then(Value::as_object).cloned().into_iter().fold(call, Call::with_annotations);
        Ok(call.with_agent(&self.terms.agent).with_session(&self.session))
    }

    /// Asks in the newer generation: the client gets the question as a result, and calls again.
    fn open_round(&self, id: &Value, message: Message, call: &Call, verdict: &Verdict) -> anyhow::Result<Value> {
        let (state, rounds) = (unguessable()?, &mut self.state().rounds);
        rounds.push_front((state.clone(), message, verdict.id().into()));
        rounds.truncate(QUESTIONS_KEPT);
        let requests = json!({"gate": {"method": "elicitation/create", "params": asking::question(call, verdict)}});
        Ok(message::result(
            id,
            json!({"resultType": "input_required", "requestState": state, "inputRequests": requests}),
        ))
    }

    fn round(&self, state: &str, retry: &Message) -> Option<(Message, String)> {
        let rounds = &mut self.state().rounds;
        let place = rounds.iter().position(|(own, first, _)| own == state && first.is_same_call(retry))?;
        rounds.remove(place).map(|(_, first, verdict)| (first, verdict))
    }

    /// Asks in the older generation, and says whether the client could show the question.
    async fn ask(&self, call: &Call, verdict: &Verdict) -> anyhow::Result<bool> {
        let (id, (waiter, reply)) = (unguessable()?, oneshot::channel());
        self.state().asked.insert(id.clone(), waiter);
        let params = asking::question(call, verdict);
        self.client.tell(json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params})).await;
        let mut closing = self.is_closing.subscribe();
        let reply = tokio::select! {
            biased;
            reply = reply => reply?,
            _ = closing.wait_for(|is_closing| *is_closing) => return Ok(true),
        };
        self.record(verdict.id().into(), asking::answer(reply.get("result"))).await?;
        Ok(reply.get("result").is_some())
    }

    async fn record(&self, verdict: String, approved: Option<bool>) -> anyhow::Result<()> {
        let Some((journal, approved)) = self.terms.journal.clone().zip(approved) else { return Ok(()) };
        let person = Reviewer::named("the user, in the MCP client");
        blocking(move || {
            match if approved { journal.approve(&verdict, &person) } else { journal.deny(&verdict, &person) } {
                // It was answered elsewhere, or has expired. The check that follows tells which.
                Err(sayso::Error::Refused(_)) => Ok(()),
                result => result,
            }
        })
        .await
    }

    /// Waits in short steps, so that a cancelled call does not go on to spend an approval.
    async fn wait(
        &self,
        gate: Arc<Gate>,
        call: Arc<Call>,
        mut verdict: Verdict,
        end: &OnceLock<Instant>,
    ) -> anyhow::Result<Verdict> {
        loop {
            let is_last = end.get().is_some_and(|end| Instant::now() >= *end || *self.is_closing.borrow());
            let (gate, call) = (gate.clone(), call.clone());
            verdict = blocking(move || gate.wait(&call, verdict, Duration::ZERO)).await?;
            if !verdict.is_queued() || is_last {
                return Ok(verdict);
            }
            sleep(POLL).await;
        }
    }
}
