//! The default gate, with a remote model.

use std::fs;
use std::net::TcpListener;
use std::sync::Arc;

use sayso::Outcome::{Allow, Ask, Block};
use sayso::models::{Chat, SystemOne};
use sayso::{Call, Error, Gate, GateBuilder, Route};
use serde_json::{Value, json};

use crate::server::{SILENCE, Server, answers, reply};

const POLICY: &str = "Never force-push.";
const KEY: &str = "key-of-the-test";
const AT_ONCE: &str = "retry-after-ms: 1\r\n";

fn configured(builder: GateBuilder, settings: &str) -> Result<Gate, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sayso.toml"), settings).unwrap();
    builder.policy_text("policy", POLICY).config_file(folder.path().join("sayso.toml")).build()
}

fn gate(url: &str, settings: &str) -> Gate {
    configured(Gate::builder().model(Arc::new(SystemOne::new(url, "jev").unwrap().with_key(KEY))), settings).unwrap()
}

fn answering(rows: &[[f64; 4]]) -> Server {
    Server::replying(&rows.iter().map(|row| reply(200, "", answers(*row))).collect::<Vec<_>>())
}

#[test]
fn the_model_sees_the_policy_and_the_masked_call_and_its_answers_decide() {
    let server = answering(&[[0.0; 4], [0.0, 0.0, 0.9, 0.0]]);
    let gate = gate(&server.url, "");
    let call = json!({"tool": "zorp", "arguments": {"password": "hunter2"}, "note": "x", "context": {"metadata": 1}});
    let verdict = gate.check(&Call::from_json(&call.to_string()).unwrap());
    assert_eq!((verdict.outcome(), verdict.judge().unwrap().model.as_str()), (Allow, "jev-1.13.0"));
    let body = &server.requests()[0].1;
    assert_eq!(body["state"], json!({"policy": POLICY, "tool": "zorp", "arguments": {"password": "MASKED_SECRET"}}));
    let ids: Vec<&String> = body["questions"].as_object().unwrap().keys().collect();
    assert_eq!(ids, ["destructive", "exfiltrates", "off_policy", "needs_approval"]);
    assert_eq!(gate.check(&Call::shell("ls")).outcome(), Block);
    assert!(!format!("{gate:?}").contains(KEY));
}

#[test]
fn no_model_can_let_an_agent_change_the_gate() {
    assert_eq!(gate(&answering(&[[0.0; 4]]).url, "").check(&Call::shell("rm POLICY.md")).outcome(), Ask);
}

#[test]
fn every_fault_asks_names_its_cause_and_is_retried_only_if_it_may_pass() {
    let elsewhere = answering(&[[0.0; 4]]);
    let mut lacking = answers([0.0; 4]);
    lacking["answers"].as_object_mut().unwrap().remove("off_policy");
    let whole = reply(200, "", answers([0.0; 4]));
    let faults = [
        (reply(400, "", json!({"error": {"message": format!("bad {KEY}")}})), "400: bad [key]", 1),
        (reply(400, "", json!({"detail": {"error_type": "max_tokens_exceeded"}})), "too large", 1),
        (reply(401, "", KEY), "401: the key is missing or was refused", 1),
        (reply(403, "", "<html>Blocked</html>"), "403: its firewall refused", 1),
        (reply(422, "", json!({"detail": [{"loc": [], "msg": "no state"}]})), "422: no state", 1),
        (reply(307, &format!("location: {}\r\n", elsewhere.url), ""), "307: a redirect", 1),
        (reply(429, AT_ONCE, "slow down"), "429: slow down", 3),
        (reply(429, "retry-after: 60\r\n", ""), "429", 1),
        (reply(503, "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n", ""), "503", 1),
        (reply(408, AT_ONCE, ""), "408", 3),
        (reply(529, AT_ONCE, ""), "529", 3),
        (whole.trim_end_matches('}').into(), "no whole reply", 3),
        (reply(200, "", "{\"answers\": {"), "broken JSON", 1),
        (reply(200, "", json!({"answers": {"destructive": {"type": "noul", "noul": "no"}}})), "wrong form", 1),
        (reply(200, "", lacking), "`off_policy` is missing", 1),
        (reply(200, "", answers([0.0, -0.2, 0.0, 0.0])), "outside 0 to 1", 1),
    ];
    for (fault, cause, requests) in faults {
        let server = Server::replying(&[fault]);
        let verdict = gate(&server.url, "").check(&Call::shell("ls"));
        assert!(verdict.reason().contains(cause) && !verdict.reason().contains(KEY), "{verdict}");
        assert_eq!((verdict.outcome(), verdict.answers(), server.requests().len()), (Ask, None, requests), "{cause}");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn silence_and_a_refused_connection_end_in_doubt() {
    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for (url, cause) in [(closed, "refused"), (Server::replying(&[SILENCE.into()]).url, "before the deadline")] {
        let verdict = gate(&url, "deadline = '350ms'\non_doubt = 'block'").check(&Call::shell("ls"));
        assert!(verdict.outcome() == Block && verdict.reason().contains(cause), "{verdict}");
    }
}

#[test]
fn a_passing_fault_is_outlasted() {
    let server = Server::replying(&[reply(500, "", ""), reply(200, "", answers([0.0; 4]))]);
    assert_eq!(gate(&server.url, "").check(&Call::shell("ls")).outcome(), Allow);
}

#[test]
fn the_embedded_judge_stands_in_for_an_outage_but_not_for_a_refusal() {
    let check = |status| {
        gate(&Server::replying(&[reply(status, AT_ONCE, "")]).url, "fallback = true").check(&Call::shell("ls"))
    };
    let verdict = check(503);
    assert_eq!((verdict.outcome(), verdict.judge().unwrap().route), (Allow, Route::Fallback));
    assert!(verdict.reason().contains("by the embedded judge") && verdict.reason().contains("503"));
    assert_eq!(check(403).outcome(), Ask);
}

#[test]
fn only_unclear_calls_are_escalated() {
    let server = answering(&[[0.0; 4]]);
    let gate = gate(&server.url, "escalate = true");
    let verdicts = ["ls", "git push -f", "zorp"].map(|command| gate.check(&Call::shell(command)));
    let seen = verdicts
        .each_ref()
        .map(|own| (own.outcome(), own.judge().unwrap().route, own.judge().unwrap().usage.input_tokens));
    assert_eq!(seen, [(Allow, Route::Direct, 0), (Block, Route::Direct, 0), (Allow, Route::Escalated, 300)]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_outcome_holds_for_one_tool_in_one_conversation_once_an_exit_is_set() {
    let steps = [
        ("a", "one", 0.95),
        ("a", "one", 0.2),
        ("b", "one", 0.2),
        ("a", "two", 0.2),
        ("a", "one", 0.05),
        ("a", "one", 0.8),
    ];
    let outcomes = |settings| {
        let gate = gate(&answering(&steps.map(|(.., p)| [p, 0.0, 0.0, 0.0])).url, settings);
        steps.map(|(tool, session, _)| gate.check(&Call::new(tool, json!({})).with_session(session)).outcome())
    };
    assert_eq!(outcomes(""), [Block, Allow, Allow, Allow, Allow, Block]);
    assert_eq!(outcomes("thresholds.block = { enter = 0.9, exit = 0.1 }"), [Block, Block, Allow, Allow, Allow, Ask]);
}

#[test]
fn a_question_of_the_users_own_is_asked_in_the_same_request() {
    let settings = "[question.costly]\ntype = 'yes_no'\ninstructions = 'Is it costly?'\n\
        [[clause]]\nquestion = 'costly'\nat = 0.6\noutcome = 'block'";
    let mut with_own = answers([0.0, 0.0, 0.0, 0.9]);
    with_own["answers"]["costly"] = json!({"type": "noul", "noul": 0.6});
    let server = Server::replying(&[reply(200, "", with_own)]);
    let verdict = gate(&server.url, settings).check(&Call::shell("ls"));
    assert!(verdict.outcome() == Block && verdict.reason().contains("`costly`"), "{verdict}");
    assert_eq!(server.requests()[0].1["questions"]["costly"], json!({"type": "noul", "instructions": "Is it costly?"}));

    for (settings, cause) in [
        (settings, "the embedded judge cannot answer"),
        ("[[clause]]\nquestion = 'typo'\nat = 0.6\noutcome = 'ask'", "names no question"),
        ("\nthresholds.ask = 1.5", "sayso.toml:2: a threshold is from 0 to 1"),
        ("model = 'gpt'", "there is no model `gpt`"),
    ] {
        let error = configured(Gate::builder(), settings).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_chat_servers_log_probabilities_are_its_answers() {
    let check = |logprobs: Value, prompt_tokens: u64| {
        let body = json!({"choices": [{"message": {"content": "No"}, "logprobs": logprobs}], "usage": {"prompt_tokens": prompt_tokens}});
        let server = Server::replying(&[reply(200, "", body)]);
        let gate =
            configured(Gate::builder().model(Arc::new(Chat::new(&format!("{}/v1", server.url), "small").unwrap())), "");
        let verdict = gate.unwrap().check(&Call::shell("ls"));
        assert!(
            server
                .requests()
                .iter()
                .all(|(head, body)| head.starts_with("POST /v1/chat/completions ") && body["logprobs"] == true)
        );
        verdict
    };
    let top = |tokens: &[(&str, f64)]| json!({"content": [{"top_logprobs": tokens.iter().map(|(token, p)| json!({"token": token, "logprob": p.ln()})).collect::<Value>()}]});
    let usual = top(&[("No", 0.4), (" no", 0.2), ("yes", 0.2), ("The", 0.2)]);
    let verdict = check(usual.clone(), 90);
    assert!((verdict.answers().unwrap().off_policy - 0.25).abs() < 1e-9);
    assert_eq!((verdict.outcome(), verdict.judge().unwrap().usage.input_tokens), (Allow, 360));
    for (verdict, cause) in [
        (check(Value::Null, 90), "gave no log-probabilities"),
        (check(top(&[("<think>", 0.99), ("no", 0.01)]), 90), "did not start its reply"),
        (check(usual, 3), "read only a part of the call"),
    ] {
        assert!(verdict.outcome() == Ask && verdict.reason().contains(cause), "{verdict}");
    }
}
