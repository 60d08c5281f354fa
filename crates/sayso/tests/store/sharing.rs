//! What holds when several processes, each with several threads, share a journal.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use sayso::journal::{Filter, Reviewer};
use sayso::policies::{RateLimit, ToolMetadata};
use sayso::serving::{Role, Submission};
use sayso::{Call, Error, Gate, GateBuilder, Journal};
use serde_json::json;

use crate::{Stored, connect, database};

const HOUR: Duration = Duration::from_secs(3600);
const MAIL: &str = r#"{"tool": "mail", "arguments": {"to": "a"}}"#;

fn limited(calls: u32) -> GateBuilder {
    Gate::builder().without_judge().tool_policy("limit", RateLimit::calls("all", calls, HOUR))
}

fn asking(builder: GateBuilder) -> GateBuilder {
    builder.tool_metadata("mail", ToolMetadata::new().requires_approval())
}

/// What 24 threads, on three gates, get of `work`.
fn race<T: Send>(stored: &Stored, builder: GateBuilder, work: impl Fn(&Gate) -> T + Sync) -> Vec<T> {
    let gates = [(); 3].map(|()| builder.clone().journal(stored.again()).build().unwrap());
    thread::scope(|scope| {
        let threads: Vec<_> = gates.iter().cycle().take(24).map(|gate| scope.spawn(|| work(gate))).collect();
        threads.into_iter().map(|own| own.join().unwrap()).collect()
    })
}

#[test]
fn a_limit_is_exact_and_the_chain_whole() {
    let stored = Stored::new();
    let allowed = race(&stored, limited(100), |gate| {
        (0..10).filter(|_| gate.try_check(&Call::new("a", json!({}))).unwrap().is_allowed()).count()
    });
    assert_eq!((allowed.iter().sum::<usize>(), stored.all(Filter::new()).len()), (100, 240));
    assert!(stored.is_whole());
}

#[test]
fn a_limit_frees_what_has_left_its_window() {
    let (stored, start) = (Stored::new(), SystemTime::now());
    let at = |minutes: u32| {
        stored
            .gate(limited(2).clock(move || start + HOUR / 60 * minutes))
            .check(&Call::new("a", json!({})))
            .is_allowed()
    };
    assert_eq!(
        [0, 30, 59, 61, 62, 91, 300, 300, 300].map(at),
        [true, true, false, true, false, true, true, true, false]
    );
}

#[test]
fn an_approval_is_spent_once() {
    let (stored, call) = (Stored::new(), Call::from_json(MAIL).unwrap());
    stored.1.approve(stored.gate(asking(limited(99))).check(&call).id(), &Reviewer::named("on-call")).unwrap();
    let verdicts = race(&stored, asking(limited(99)), |gate| gate.try_check(&call).unwrap());
    assert_eq!(verdicts.iter().filter(|own| own.is_allowed()).count(), 1);
    assert_eq!((verdicts.iter().filter(|own| own.is_news()).count(), stored.1.pending().unwrap().len()), (1, 1));
}

#[test]
fn the_retries_of_one_request_are_one_call() {
    let stored = Stored::new();
    let submit = |gate: &Gate, body, agent, key: Option<&str>| {
        gate.submit(&Submission::read(body, agent, key.map(|key| ("default", key))).unwrap())
    };
    let verdicts = race(&stored, limited(2), |gate| submit(gate, MAIL, "a", Some("k")).unwrap());
    assert!(verdicts.iter().all(|own| own.is_allowed() && json!(own) == json!(verdicts[0])));
    let gate = stored.gate(limited(2));
    assert!(matches!(submit(&gate, r#"{"tool": "other"}"#, "a", Some("k")), Err(Error::Refused(_))));
    assert_eq!(
        [("b", Some("k")), ("a", None)].map(|(agent, key)| submit(&gate, MAIL, agent, key).unwrap().is_allowed()),
        [true, false]
    );
}

#[test]
fn a_token_is_kept_as_a_hash_until_it_is_revoked() {
    let stored = Stored::new();
    let secret = stored.1.create_token(Some("bot"), Role::Agent, Some("support")).unwrap();
    assert_eq!(stored.again().token(&secret).unwrap().unwrap().policy.as_deref(), Some("support"));
    assert!(!stored.holds(&secret) && stored.1.create_token(Some("Bot"), Role::Agent, None).is_err());
    assert_eq!(stored.again().revoke_tokens("bot").unwrap(), 1);
    assert!(
        stored.1.token(&secret).unwrap().is_none()
            && stored.1.tokens().unwrap()[0].revoked.is_some()
            && stored.is_whole()
    );
}

#[test]
fn processes_that_start_together_get_one_journal_and_one_key() {
    let (url, folder, call) = (database(), tempfile::tempdir().unwrap(), Call::new("a", json!({})));
    let open = || url.as_deref().map_or_else(|| Journal::open(&sayso::Home::at(folder.path())).unwrap(), connect);
    let allowed = thread::scope(|scope| {
        let starts =
            [(); 6].map(|()| scope.spawn(|| limited(1).journal(open()).build().unwrap().try_check(&call).unwrap()));
        starts.into_iter().map(|own| own.join().unwrap()).filter(|own| own.is_allowed()).count()
    });
    assert_eq!(allowed, 1);
}

#[cfg(feature = "postgres")]
#[test]
fn a_journal_moves_into_postgresql_whole() {
    let Some(url) = database() else { return eprintln!("skipped: SAYSO_TEST_POSTGRES is not set") };
    let (source, call, person) = (Stored::in_file(), Call::from_json(MAIL).unwrap(), Reviewer::named("on-call"));
    source.five();
    source.1.prune(SystemTime::now() + HOUR).unwrap();
    let ids: Vec<String> = (0..50).flat_map(|_| source.five()).collect();
    source.1.erase(&ids[0]).unwrap();
    let (gate, secret) = (source.gate(asking(limited(2))), source.1.create_token(None, Role::Approver, None).unwrap());
    assert!(gate.check(&Call::new("a", json!({}))).is_allowed());
    source.1.approve(gate.check(&call).id(), &person).unwrap();

    source.1.copy_to(&url).unwrap();
    let target = Stored(tempfile::tempdir().unwrap(), connect(&url), Some(url.clone()));
    assert_eq!(
        (target.all(Filter::new()), target.1.verify().unwrap()),
        (source.all(Filter::new()), source.1.verify().unwrap())
    );
    assert!(target.1.token(&secret).unwrap().is_some() && matches!(source.1.copy_to(&url), Err(Error::Refused(_))));
    let gate = target.gate(asking(limited(2)));
    assert!(gate.check(&call).is_allowed() && gate.check(&call).reason().contains("rate limit") && target.is_whole());
}

#[test]
fn a_newer_format_is_not_written_to() {
    let stored = Stored::new();
    stored.tamper(if stored.2.is_some() { "UPDATE sayso SET format = 99" } else { "PRAGMA user_version = 99" });
    assert!(stored.gate(limited(1)).check(&Call::new("a", json!({}))).reason().contains("format 99"));
}

#[test]
fn a_limit_frees_at_the_very_end_of_its_window() {
    let (stored, start, passed) = (Stored::new(), SystemTime::now(), Arc::new(Mutex::new(0)));
    let clock = passed.clone();
    let builder = Gate::builder().without_judge().served_as("default");
    let builder = builder.clock(move || start + Duration::from_millis(*clock.lock().unwrap()));
    let gate = stored.gate(builder.tool_policy("limit", RateLimit::calls("all", 2, Duration::from_millis(100))));
    let allowed = [0, 50, 99, 100, 149, 150, 5000, 5000, 5000].map(|millis| {
        *passed.lock().unwrap() = millis;
        gate.check(&Call::new("get", json!({}))).is_allowed()
    });
    assert_eq!(allowed, [true, true, false, true, false, true, true, true, false]);
}
