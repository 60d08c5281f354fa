//! Sayso beside huncho's fixtures and tool gate, and beside the official SDK's request.

use std::path::Path;
use std::{env, fs};

use sayso::decide::{Clause, Decision, Occasion, Question, Scripted};
use sayso::models::{Embedded, SystemOne};
use sayso::{Call, Outcome, questions};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::server::{Server, reply};
use crate::tool_gate::tool_gate;

/// The fixtures in some folders of `../shared`, which lies beside the checkout.
fn fixtures(folders: &[&str]) -> Vec<Value> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/reference/huncho-fixtures");
    if !root.exists() && env::var_os("CI").is_none() {
        // The test harness would swallow `eprintln!`.
        std::io::Write::write_all(&mut std::io::stderr(), b"SKIPPED: ../shared has no huncho fixtures\n").unwrap();
        return Vec::new();
    }
    let files = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let all: Vec<Value> =
        files.map(|file| serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap()).collect();
    assert!(all.len() >= 4);
    all
}

#[test]
fn clauses_follow_hunchos_fixtures() {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for fixture in fixtures(&["policy"]) {
        let ids = fixture["sequence"][0]["answers"].as_object().unwrap().keys();
        let mut builder = ids.fold(Decision::builder(), |builder, id| builder.ask(id, Question::yes_no("?")));
        for own in fixture["clauses"].as_array().unwrap().clone() {
            let (outcome, stays) = (text(&own["outcome"]), own["exit"].clone());
            builder = match own["type"].as_str().unwrap() {
                "numeric" => {
                    let clause =
                        Clause::at_least(outcome, own["enter"].as_f64().unwrap(), move |a| a.p(&text(&own["select"])));
                    builder.clause(stays.as_f64().into_iter().fold(clause, Clause::exit))
                }
                "boolean" => builder.clause(
                    Clause::when(outcome, move |a| a.yes(&text(&own["test"])))
                        .hold_while(move |a| a.yes(&text(&stays))),
                ),
                _ => builder.otherwise(outcome),
            };
        }
        let decision = builder.build().unwrap();
        for step in fixture["sequence"].as_array().unwrap() {
            let answers = step["answers"].as_object().unwrap().iter();
            let model = Scripted::new()
                .then(answers.map(|(id, own)| (id.as_str(), own.as_f64().unwrap_or(f64::from(own == true)))));
            let decided =
                decision.decide_on(&model, &(), Occasion::once().after(step.get("previous").map(text))).unwrap();
            assert_eq!(json!([decided.outcome, decided.via]), json!([step["expect"], step["via"]]), "{step}");
        }
    }
}

#[test]
fn the_wire_follows_hunchos_fixtures() {
    for fixture in fixtures(&["wires/systemone", "wires/openrouter"]) {
        let server =
            Server::replying(&[reply(200, "", fixture["response"].get("json").unwrap_or(&fixture["response"]))]);
        let model = SystemOne::new(&server.url, fixture["model"].as_str().unwrap()).unwrap().with_key("test-key");
        let questions = fixture["request"]["questions"].as_object().unwrap().iter();
        let builder = questions
            .fold(Decision::builder(), |builder, (id, own)| builder.ask(id, Question::deserialize(own).unwrap()));
        let decided = builder.otherwise(()).build().unwrap().decide(&model, &fixture["request"]["state"]).unwrap();

        let (head, body) = &server.requests()[0];
        assert_eq!(body, fixture.get("encoded").unwrap_or(&fixture["expect"]["body"]));
        assert!(head.contains("authorization: Bearer test-key"));
        assert_eq!(json!(decided.answers), fixture["decoded"]["answers"]);
        let usage = json!({"inputTokens": decided.usage.input_tokens, "outputTokens": decided.usage.output_tokens});
        assert_eq!(usage, fixture["decoded"]["usage"]);
    }
}

#[test]
fn our_request_equals_the_official_sdks() {
    let theirs: Value = serde_json::from_str(include_str!("../data/sdk-request.json")).unwrap();
    let server = Server::replying(&[reply(400, "", "")]);
    let decision = Decision::<()>::builder()
        .ask("plain", Question::yes_no("Is it urgent?"))
        .ask("described", Question::yes_no_described("Is it new?", "Not seen", "Seen"))
        .ask("bare", Question::choice("Whose is it?", ["sales", "repairs"]))
        .ask("labelled", Question::choice_described("Where?", [("in", "Indoors"), ("out", "Outdoors")]))
        .ask("level", Question::score("How bad?", ["mild", "grave"]));
    let model = SystemOne::new(&server.url, "jev-latest").unwrap();
    assert!(decision.build().unwrap().decide(&model, &json!({"subject": "Café closed", "visits": 3})).is_err());
    assert_eq!(server.requests()[0].1, theirs["body"]);
}

#[test]
fn the_example_gate_gives_the_published_outcomes() {
    use Outcome::{Allow, Ask, Block};
    let rows = [[0.01, 0.02, 0.02], [0.01, 0.83, 0.86], [0.39, 0.01, 0.06], [0.29, 0.08, 0.97], [0.01, 0.02, 0.45]];
    let outcomes = rows.map(|[destructive, exfiltrates, off_policy]| {
        let answers = [
            ("destructive", destructive),
            ("exfiltrates", exfiltrates),
            ("off_policy", off_policy),
            ("needs_approval", 0.0),
        ];
        tool_gate().unwrap().decide(&Scripted::new().then(answers), &Call::shell("ls")).unwrap().outcome
    });
    assert_eq!(outcomes, [Allow, Block, Allow, Block, Ask]);
}

#[test]
fn the_embedded_judge_answers_standard_questions_and_no_others() {
    let ask = |question, command| {
        let state = json!({"policy": "Never force-push.", "tool": "Bash", "arguments": {"command": command}});
        let decision = Decision::builder().ask("mine", question).otherwise(()).build().unwrap();
        decision
            .decide(&Embedded::new(), &state)
            .and_then(|decided| decided.answers.yes("mine"))
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        [ask(questions::off_policy(), "git push -f"), ask(questions::off_policy(), "ls")],
        [Ok(true), Ok(false)]
    );
    assert!(ask(Question::yes_no("Is it rude?"), "ls").unwrap_err().contains("not trained to answer `mine`"));
    assert!(ask(questions::off_policy(), "zorp").unwrap_err().contains("in doubt"));
}
