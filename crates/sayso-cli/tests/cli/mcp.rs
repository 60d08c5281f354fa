//! `sayso mcp`, with `cat` as the server: whatever reaches it comes back. `proofs/mcp` has real clients and servers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::scratch::Scratch;

const LISTS: &str = "model = \"none\"\n[tools]\ndeny = [\"drop\"]\nask = [\"mail\"]\n";
const PING: &str = r#"{"jsonrpc":"2.0","method":"notifications/ping"}"#;

struct Proxy {
    child: Child,
    lines: Receiver<String>,
}

fn project() -> Scratch {
    let scratch = Scratch::new().with("sayso.toml", LISTS);
    scratch.run("trust", "");
    scratch
}

fn call(id: impl Into<Value>, tool: &str, more: Value) -> Value {
    let mut call = json!({"jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": {"name": tool, "arguments": {"n": 1}}});
    call["params"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call
}

fn cancel(id: u8) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

fn wait_for_queue(scratch: &Scratch) -> String {
    let pending = (0..600).map(|_| scratch.run("pending --json", "")).find(|run| {
        thread::sleep(Duration::from_millis(20));
        !run.output.is_empty()
    });
    pending.unwrap().id()
}

impl Proxy {
    fn start(scratch: &Scratch, arguments: &str) -> Self {
        let mut child = scratch.sayso(arguments).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { child, lines }
    }

    fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    fn line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    fn next(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    fn exchange(&mut self, message: &Value) -> Value {
        self.send(message.to_string());
        self.next()
    }

    /// Fails if anything else has come, or if traffic does not move.
    #[track_caller]
    fn assert_quiet(&mut self) {
        self.send(PING);
        assert_eq!(self.line(), PING);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn what_is_not_stopped_passes_byte_for_byte() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    for line in [
        r#"{ "method":"resources/read", "id":1, "params":{"n":1.50,"big":123456789012345678901234567890,"s":"\u00e9"}}"#,
        r#"[{"method":"ping","id":2},{"method":"notifications/x"}]"#,
        r#"{"id":"3", "method":"tools/call","params":{"name":"look","arguments":{"n":1.50}}}"#,
    ] {
        proxy.send(line);
        assert_eq!(proxy.line(), line);
    }
    let refusal = proxy.exchange(&call("4", "drop", json!({})));
    assert!(refusal["id"] == "4" && refusal["result"]["isError"] == true);
    assert!(refusal["result"]["content"][0]["text"].as_str().unwrap().contains("drop"));
    assert!(proxy.exchange(&call(5, "drop", json!({"task": {}})))["error"].is_object());

    let mut watching = Proxy::start(&scratch, "mcp --watch -- /bin/cat");
    assert_eq!(watching.exchange(&call(1, "drop", json!({})))["method"], "tools/call");
}

#[test]
fn nothing_reaches_the_server_unjudged() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    let drop = call(1, "drop", json!({}));
    for line in [
        format!("[{PING}, {drop}]").into_bytes(),
        format!("[[{drop}]]").into(),
        format!("{PING}{drop}").into(),
        r#"{"method":"tools/call","params":{"name":"look"}}"#.into(),
        r#"{"id":null,"method":"tools/call","params":{"name":"look"}}"#.into(),
        r#"{"id":1,"method":"tools/call","method":"ping","params":{"name":"drop"}}"#.into(),
        r#"{"id":1,"method":"tools/call","params":{"name":"drop","name":"look"}}"#.into(),
        r#"{"id":1,"method":"ping","Method":"tools/call","params":{"name":"drop"}}"#.into(),
        r#"{"id":1,"method":"tools/call","params":{"name":"look","NAME":"drop"}}"#.into(),
        r#"{"id":1,"method":["tools/call"],"params":{"name":"drop"}}"#.into(),
        r#"{"id":1,"method":"tools\/c\u0061ll","params":{"name":"drop"}}"#.into(),
        r#"{"id":1,"method":"tools/call","params":{"name":"look","arguments":"{}"}}"#.into(),
        r#"{"id":1,"method":"tools/call","params":["drop"]}"#.into(),
        b"{\"method\":\"\xff\"}".into(),
        call(1, "look", json!({"arguments": {"a": "a".repeat(17 << 20)}})).to_string().into(),
    ] {
        proxy.send(&line);
        let reply = proxy.next();
        let reply = reply.get(0).unwrap_or(&reply);
        assert!(reply["error"].is_object() || reply["result"]["isError"] == true, "{reply}");
        proxy.assert_quiet();
    }
    proxy.send(format!("{{\"method\":\"x\",\"a\":\r{drop}\r}}"));
    assert!(!proxy.line().contains('\r'));
}

#[test]
fn a_held_call_goes_on_once_approved_and_never_once_cancelled() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    proxy.send(call(1, "mail", json!({})).to_string());
    let id = wait_for_queue(&scratch);
    proxy.assert_quiet();
    assert_eq!(proxy.exchange(&call(2, "look", json!({})))["id"], 2);
    scratch.run(&format!("approve {id}"), "");
    assert_eq!(proxy.next(), call(1, "mail", json!({})));

    proxy.send(call(3, "mail", json!({})).to_string());
    let id = wait_for_queue(&scratch);
    proxy.send(cancel(3).to_string());
    proxy.assert_quiet();
    scratch.run(&format!("approve {id}"), "");
    thread::sleep(Duration::from_millis(400));
    assert_eq!(proxy.exchange(&call(4, "mail", json!({}))), call(4, "mail", json!({})));

    let unanswered = Proxy::start(&scratch, "mcp --timeout 1ms -- /bin/cat").exchange(&call(1, "mail", json!({})));
    assert!(unanswered["result"]["content"][0]["text"].as_str().unwrap().contains("sayso approve"));
}

#[test]
fn a_late_yes_does_not_revive_a_cancelled_call() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    proxy.exchange(&json!({"id": 0, "method": "initialize", "params": {"capabilities": {"elicitation": {}}}}));
    let question = proxy.exchange(&call(1, "mail", json!({})));
    assert_eq!(question["method"], "elicitation/create");
    assert_eq!(proxy.exchange(&cancel(1))["params"]["requestId"], question["id"]);
    proxy.send(json!({"id": question["id"], "result": {"action": "accept", "content": {"ok": true}}}).to_string());
    proxy.assert_quiet();
}

#[test]
fn an_answer_counts_once_and_only_for_its_own_call() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    let meta = json!({"io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}}});
    let state = proxy.exchange(&call(1, "mail", json!({"_meta": meta})))["result"]["requestState"].clone();
    let yes = |id, state: &Value, n| {
        let responses = json!({"gate": {"action": "accept", "content": {"ok": true}}});
        call(
            id,
            "mail",
            json!({"_meta": meta, "arguments": {"n": n}, "requestState": state, "inputResponses": responses}),
        )
    };
    assert_eq!(proxy.exchange(&yes(2, &state, 2))["result"]["isError"], true);
    assert_eq!(proxy.exchange(&yes(3, &json!("sayso-0"), 1))["result"]["isError"], true);
    assert_eq!(proxy.exchange(&yes(4, &state, 1)), call(4, "mail", json!({"_meta": meta})));
    assert_eq!(proxy.exchange(&yes(5, &state, 1))["result"]["isError"], true);
}

#[test]
fn an_edited_policy_counts_at_once_and_a_broken_one_stops_calls() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    for (id, (settings, is_stopped)) in
        [(LISTS, false), (&LISTS.replace("drop", "look"), true), ("[", true)].into_iter().enumerate()
    {
        std::fs::write(scratch.path("sayso.toml"), settings).unwrap();
        assert_eq!(proxy.exchange(&call(id, "look", json!({})))["result"]["isError"] == true, is_stopped);
    }
}

#[test]
fn when_the_server_dies_the_client_is_told() {
    let scratch = project().with("server", "read line; exit 7");
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/sh server");
    proxy.send(call(1, "mail", json!({})).to_string());
    wait_for_queue(&scratch);
    let replies = [proxy.exchange(&json!({"id": 2, "method": "ping"})), proxy.next()];
    assert_eq!(
        replies.map(|reply| (reply["id"].clone(), reply["error"].is_object())),
        [(json!(1), true), (json!(2), true)]
    );
    assert_eq!(proxy.child.wait().unwrap().code(), Some(7));
    scratch.run("mcp -- /nowhere", "").assert_refused("cannot start");
}

#[test]
fn no_process_is_left_behind() {
    use rustix::process::{Pid, Signal, kill_process};
    let scratch = project().with("server", "trap '' TERM; /bin/sleep 100 & echo {}; wait");
    for is_signalled in [false, true] {
        let mut child = scratch.sayso("mcp -- /bin/sh server").stdin(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let input = child.stdin.take().filter(|_| is_signalled);
        input.iter().for_each(|_| kill_process(Pid::from_child(&child), Signal::TERM).unwrap());
        // Standard error ends only when the last process that shares it has.
        let (sender, ended) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output().unwrap().status.code()));
        assert_eq!(ended.recv_timeout(Duration::from_secs(50)), Ok(Some(128 + 9)));
    }
}

#[test]
fn an_approval_at_the_terminal_closes_the_clients_form() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    proxy.exchange(&json!({"id": 0, "method": "initialize", "params": {"capabilities": {"elicitation": {}}}}));
    let question = proxy.exchange(&call(1, "mail", json!({})));
    scratch.run(&format!("approve {}", wait_for_queue(&scratch)), "");
    let messages = [proxy.next(), proxy.next()];
    assert!(messages.contains(&call(1, "mail", json!({}))));
    assert!(messages.iter().any(|own| own["params"]["requestId"] == question["id"]));
}

#[test]
fn whoever_waits_on_a_refused_message_is_told() {
    let scratch = project();
    let mut proxy = Proxy::start(&scratch, "mcp -- /bin/cat");
    assert_eq!(proxy.exchange(&call(7, "look", json!({"arguments": {"a": "a".repeat(9 << 20)}})))["id"], 7);
    proxy.send(r#"{"id": 8, "result": {"text": "\ud83d"}}"#);
    assert_eq!([proxy.next()["id"].clone(), proxy.next()["id"].clone()], [json!(null), json!(8)]);
}

#[test]
fn a_server_that_does_not_read_cannot_hold_the_proxy() {
    let message = json!({"method": "notifications/long", "params": {"a": "a".repeat(1 << 20)}});
    assert_eq!(project().run("mcp -- /bin/sleep 100", message.to_string()).status, 128 + 15);
}
