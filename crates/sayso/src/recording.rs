//! The last steps of a call at a gate with a journal: grants, approvals, limits and the record.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use sayso_effects::{Facts, Surroundings, calls_in, describe};
use serde_json::{Value, json};

use crate::hearing::{Heard, Judged, Memory};
use crate::journal::{Checked, Granted, Manner, Retry, Settlement, Versions, digest};
use crate::judging::{Layer, is_settled};
use crate::mask::{masked, masked_text};
use crate::policies::{Context, Event};
use crate::tuning::Threshold;
use crate::verdict::Ruling;
use crate::{Call, Error, Gate, Journal, Outcome, Verdict};

const POLL: Duration = Duration::from_millis(100);
const EFFECTS_ON_RECORD: usize = 20;

pub(crate) fn versions(layers: &[Layer], files: &[PathBuf]) -> Versions {
    let texts: Vec<String> = layers.iter().map(|layer| layer.text.whole()).collect();
    let is_read = layers.iter().any(|layer| layer.read.is_some());
    Versions {
        sayso: env!("CARGO_PKG_VERSION").into(),
        weights: is_read.then(|| sayso_judge::WEIGHTS_VERSION.into()),
        policy: (!layers.is_empty()).then(|| digest(json!(texts).to_string().as_bytes()).chars().take(16).collect()),
        served_as: None,
        policy_files: files.iter().filter_map(|file| Some(file.canonicalize().ok()?.to_str()?.into())).collect(),
    }
}

impl Gate {
    /// Waits for a person to answer a queued verdict, and then checks `call` again. When `timeout` passes, or if the
    /// verdict is not queued, the result is still that stop.
    pub fn wait(&self, call: &Call, mut verdict: Verdict, timeout: Duration) -> Result<Verdict, Error> {
        let start = Instant::now();
        while verdict.is_queued() {
            let is_waiting = match (&self.server, &self.journal) {
                (Some(server), _) => {
                    server.is_waiting(verdict.id(), timeout.saturating_sub(start.elapsed()), self.deadline)?
                }
                (_, Some(journal)) => journal.is_waiting(verdict.id(), self.clock.now())?,
                _ => break,
            };
            if !is_waiting {
                verdict = self.try_check(call)?;
            }
            match timeout.checked_sub(start.elapsed()) {
                Some(left) if verdict.is_queued() => thread::sleep(left.min(POLL)),
                _ => break,
            }
        }
        Ok(verdict)
    }

    pub(crate) fn record(
        &self,
        journal: &Journal,
        context: &Context,
        manner: Manner,
        retry: Option<&Retry>,
    ) -> Result<Verdict, Error> {
        let start = Instant::now();
        let memory_keys: Vec<String> = (0..self.layers.len())
            .filter(|_| self.remembers() && context.session().is_some())
            .map(|layer| json!([layer, context.agent(), context.session(), context.tool()]).to_string())
            .collect();
        let heard = self.hear(context, &Memory::Given(journal.last_outcomes(&memory_keys, context.now())?));
        let effects = context.readable_effects();
        let facts = context.place().facts();
        // On a server, one name may have tokens for several policies.
        let agent =
            self.versions.served_as.as_ref().map_or(json!(context.agent()), |own| json!([context.agent(), own]));
        let scope = json!([facts.root, agent]).to_string();
        let granted = self.granted(journal, context, &heard, &scope)?;

        let watched = matches!(manner, Manner::Watch);
        let binding =
            (heard.ruling.outcome != Outcome::Allow && heard.by_code != Outcome::Block && !watched).then(|| {
                let mut arguments = context.arguments().clone();
                arguments.sort_all_objects();
                json!([context.tool(), arguments, agent, facts.cwd, facts.texts, facts.unread, facts.links]).to_string()
            });
        // "Never X unless approved" blocks by its harm, while it asks for approval and is not itself broken.
        let wants_approval = heard.judged.answers.is_some_and(|answers| {
            let thresholds = self.thresholds();
            answers.needs_approval >= thresholds.enter(Threshold::Ask)
                && answers.off_policy < thresholds.enter(Threshold::Block)
        });
        let (call, facts, has_secrets) = on_record(context, &facts);
        // Plain words are made from the masked call, as a secret that is cut into words cannot be found again.
        let remade = has_secrets.then(|| {
            let call = calls_in(&call).ok().and_then(|mut calls| calls.pop());
            call.map(|call| describe(&call, &Surroundings::recalled(facts.clone()), &self.descriptions))
                .unwrap_or_default()
        });
        let effects = remade.as_deref().unwrap_or(effects).iter().map(|effect| masked_text(&effect.summary()));
        let mut effects: Vec<String> = effects.filter(|words| !words.is_empty()).take(EFFECTS_ON_RECORD).collect();
        effects.dedup();

        let basis = heard.basis();
        let quotes_secrets = has_secrets && !heard.events.iter().any(|event| event.reason == heard.ruling.reason);
        let settlement = Settlement {
            confirmer: if let Manner::Confirm(reviewer) = manner { Some(reviewer.clone()) } else { None },
            retry: retry.cloned(),
            now: self.clock.now(),
            is_queued: heard.ruling.outcome == Outcome::Ask || wants_approval,
            binding,
            expiry: self.approval_expiry,
            scope,
            session: context.session().map(Into::into),
            granted,
            charges: std::mem::take(&mut context.notes().charges),
            memory: memory_keys.into_iter().zip(heard.judged.layers.iter().map(|(outcome, _)| *outcome)).collect(),
        };
        let Ruling { outcome, mut reason, rule, answers, judge, .. } = heard.ruling.clone();
        if quotes_secrets {
            reason.truncate(reason.find(": ").unwrap_or(reason.len()));
        }
        let checked = Checked {
            call_id: context.id().map(Into::into),
            tool: context.tool().into(),
            events: heard.events.iter().map(Event::masked).collect(),
            ms: start.elapsed().as_micros() as f64 / 1000.0,
            versions: self.versions.clone(),
            reason: masked_text(&reason),
            approval: None,
            outcome,
            rule,
            answers,
            judge,
            call,
            effects,
            watched,
            basis,
            facts,
        };
        journal.settle(Verdict::new(context, heard.ruling, heard.events), settlement, checked)
    }

    /// The grants that let a call through. It is judged again without their rules, so any other ground still stops it.
    fn granted(&self, journal: &Journal, context: &Context, heard: &Heard, scope: &str) -> Result<Vec<Granted>, Error> {
        if heard.ruling.outcome == Outcome::Allow || heard.by_code != Outcome::Allow || heard.ruling.rule.is_none() {
            return Ok(Vec::new());
        }
        let mut grants = journal.grants_for(scope, context.session(), context.now())?;
        let rules: Vec<&str> = grants.iter().map(|grant| grant.rule.as_str()).collect();
        let again = if rules.is_empty() { Judged::default() } else { self.judged(context, &Memory::None, &rules) };
        // What the embedded judge would have passed on to a remote model stays stopped.
        let is_clear = |findings: &Option<_>| self.judges.remote.is_none() || findings.as_ref().is_some_and(is_settled);
        let is_allowed =
            again.layers.iter().all(|(outcome, findings)| *outcome == Outcome::Allow && is_clear(findings));
        grants.retain(|_| is_allowed);
        grants.sort_by_key(|grant| heard.ruling.rule.as_ref().is_none_or(|rule| rule.text() != grant.rule));
        Ok(grants)
    }
}

/// The call and its facts as they go on record, and whether they held a secret.
fn on_record(context: &Context, facts: &Facts) -> (Value, Facts, bool) {
    let whole = match context.check_limits() {
        Ok(()) => Call::clone(context),
        Err(_) => Call::new(context.tool(), json!({})),
    };
    let mut call = json!(whole.with_cwd(&facts.cwd));
    call.get_mut("context").and_then(Value::as_object_mut).map(|context| context.shift_remove("messages"));
    let mut kept = facts.for_the_record();
    kept.scripts.values_mut().for_each(|text| *text = masked_text(text));
    let shown = masked(&call);
    let has_secrets = shown != call || kept.scripts != facts.scripts;
    (shown, kept, has_secrets)
}
