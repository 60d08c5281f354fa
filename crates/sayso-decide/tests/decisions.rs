//! The engine, against a scripted model.
#![cfg(test)]

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sayso_decide::{any, *};
use serde_json::json;

type Builder = DecisionBuilder<&'static str>;

fn asking(id: &'static str) -> Builder {
    Decision::builder().ask(id, Question::yes_no("?"))
}

fn pager() -> Builder {
    asking("a").clause(Clause::at_least("page", 0.8, |answers| answers.p("a")).exit(0.6)).otherwise("wait")
}

fn outcomes<const N: usize>(decision: &Decision<&'static str>, steps: [(&str, f64); N]) -> [&'static str; N] {
    steps.map(|(key, p)| {
        decision.decide_on(&Scripted::new().then([("a", p)]), &(), Occasion::keyed(key)).unwrap().outcome
    })
}

#[test]
fn all_three_kinds_of_question_go_in_one_request() {
    let decision = asking("a")
        .ask("b", Question::choice("?", ["x", "y", "z"]))
        .ask("c", Question::score("?", ["low", "mid", "high"]))
        .when("hit", |answers| Ok(answers.yes("a")? && answers.choice("b")?.is("y", 0.6)))
        .build()
        .unwrap();
    let answers =
        [("a", 0.5.into()), ("b", Answer::choice([("x", 0.4), ("y", 0.6)])), ("c", Answer::score(&[0.0, 0.5, 0.5]))];
    let model = Scripted::new().then(answers);
    let decided = decision.decide(&model, &"text").unwrap();
    let score = decided.answers.score("c").unwrap();
    assert_eq!((decided.outcome, score.level(), score.ratio(), model.requests().len()), ("hit", 2, 0.75, 1));
}

#[test]
fn an_answer_that_does_not_fit_its_question_is_an_error() {
    let (choice, score) = (Question::choice("?", ["x", "y"]), Question::score("?", ["low", "high"]));
    let cases = [
        (Question::yes_no("?"), vec![], "is missing"),
        (Question::yes_no("?"), vec![("a", 1.01.into())], "outside 0 to 1"),
        (Question::yes_no("?"), vec![("a", f64::NAN.into())], "outside 0 to 1"),
        (Question::yes_no("?"), vec![("a", 0.5.into()), ("b", 0.5.into())], "was not asked for"),
        (choice.clone(), vec![("a", 0.5.into())], "wrong kind"),
        (choice.clone(), vec![("a", Answer::choice([("w", 1.0)]))], "not offered"),
        (choice, vec![("a", Answer::choice([("x", -0.1)]))], "outside 0 to 1"),
        (score, vec![("a", Answer::score(&[0.0, 0.0, 1.0]))], "outside its 2 levels"),
    ];
    for (question, answers, fault) in cases {
        let decision = Decision::builder().ask("a", question).otherwise(()).build().unwrap();
        let error = decision.decide(&Scripted::new().then(answers), &()).unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn a_mistake_in_a_decision_is_an_error_and_never_an_outcome() {
    let at = |enter, exit| asking("a").clause(Clause::at_least("x", enter, |answers| answers.p("a")).exit(exit));
    let cases: [(Builder, &str); 9] = [
        (Decision::builder(), "needs a question"),
        (asking("a").ask("a", Question::yes_no("?")), "asked twice"),
        (asking("a").ask("b", Question::score("?", ["one"])), "two levels"),
        (at(0.5, 0.6), "exit at most enter"),
        (at(f64::NAN, 0.0), "finite"),
        (pager().branch("typo", pager().build().unwrap()), "must have a clause"),
        (asking("a").when("x", |answers| answers.yes("typo")).otherwise("y"), "never asked"),
        (asking("a").clause(Clause::at_least("x", 0.5, |_| Ok(f64::NAN))).otherwise("y"), "not a number"),
        (at(0.9, 0.9), "no clause holds"),
    ];
    for (builder, fault) in cases {
        let error = builder.build().and_then(|own| own.decide(&Scripted::new().then([("a", 0.5)]), &())).unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn an_outcome_holds_by_key_until_its_key_is_forgotten() {
    let steps = [("k", 0.9), ("other", 0.7), ("k", 0.7), ("l", 0.0), ("m", 0.0), ("k", 0.7)];
    assert_eq!(outcomes(&pager().memory(2).build().unwrap(), steps), ["page", "wait", "page", "wait", "wait", "wait"]);
    assert_eq!(outcomes(&pager().memory(0).build().unwrap(), [("k", 0.9), ("k", 0.7)]), ["page", "wait"]);
}

#[test]
fn a_failure_leaves_the_memory_as_it_was() {
    let decision = pager().branch("wait", asking("b").otherwise("later").build().unwrap()).build().unwrap();
    let model = Scripted::new().then([("a", 0.9)]).then([("a", 0.1)]).then_fail(Error::NoClause).then([("a", 0.7)]);
    let vias = [(); 3].map(|()| decision.decide(&model, &()).ok().map(|decided| decided.via));
    assert_eq!(vias, [Some(Via::Enter), None, Some(Via::Hold)]);
}

#[test]
fn a_copy_has_other_thresholds_and_an_empty_memory() {
    let decision = pager().build().unwrap();
    assert_eq!(outcomes(&decision, [("k", 0.85)]), ["page"]);
    let copy = decision.with_thresholds(&"page", 0.9, None).unwrap();
    assert_eq!(outcomes(&copy, [("k", 0.85), ("k", 0.9), ("k", 0.6)]), ["wait", "page", "page"]);
    assert!(
        decision.with_thresholds(&"page", 0.5, None).is_err() && decision.with_thresholds(&"wait", 0.5, None).is_err()
    );
}

#[test]
fn a_shaped_child_sees_the_input_and_an_unshaped_one_its_parents_state() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noting = |builder: Builder, seen: Arc<Mutex<Vec<_>>>| {
        builder.on_decision(move |own| seen.lock().unwrap().push(own.path.clone()))
    };
    let last = noting(asking("c").shape(Shape::new().pick(["y"])).otherwise("end"), seen.clone()).build().unwrap();
    let middle = asking("b").otherwise("on").branch("on", last).build().unwrap();
    let first = noting(pager().shape(Shape::new().pick(["x"])).branch("page", middle), seen.clone()).build().unwrap();
    let model = Scripted::new().then([("a", 1.0)]).then([("b", 1.0)]).then([("c", 1.0)]);
    assert_eq!(first.decide(&model, &json!({"x": 1, "y": 2})).unwrap().outcome, "end");
    let states: Vec<_> = model.requests().into_iter().map(|request| request.state).collect();
    assert_eq!(states, [json!({"x": 1}), json!({"x": 1}), json!({"y": 2})]);
    assert_eq!(*seen.lock().unwrap(), [vec!["end"], vec!["page", "on", "end"]]);
}

#[test]
fn speculative_children_are_asked_for_in_their_parents_request() {
    let leaf = |outcome| asking("c").when(outcome, |answers| answers.yes("c")).build().unwrap();
    let middle = asking("b").otherwise("on").branch("on", leaf("end")).speculative().build().unwrap();
    let decision = pager().branch("page", middle).branch("wait", leaf("never")).speculative().build().unwrap();
    let model = Scripted::new().then([("a", 1.0), ("page.b", 0.0), ("page.on.c", 1.0), ("wait.c", 0.0)]);
    let decided = decision.decide(&model, &()).unwrap();
    assert_eq!((decided.path, model.requests().len()), (vec!["page", "on", "end"], 1));
    assert!(decided.answers.p("page.b").is_err() && decided.child.unwrap().elapsed.is_zero());
    assert!(pager().ask("page.c", Question::yes_no("?")).branch("page", leaf("x")).speculative().build().is_err());
}

#[test]
fn shapes_apply_in_order() {
    let shape = Shape::new().omit(["a"]).rename("b", "c").add("d", 4).redact(["d", "e"]).truncate("c", 3);
    let state = shape.apply(json!({"a": 1, "b": "é😀cdef"})).unwrap();
    assert_eq!(state, json!({"c": "é😀[...3 omitted...]f", "d": "[redacted]", "e": "[redacted]"}));
    assert!(shape.apply(json!("text")).is_err());
}

#[test]
fn the_helpers_keep_to_their_edges() {
    assert_eq!([all([0.2, 0.9]), any([0.2, 0.9]), all([]), any([])], [0.2, 0.9, 0.0, 0.0]);
    assert_eq!((weighted([(1.0, 3.0), (0.0, 1.0)]), weighted([(1.0, 0.0)])), (Ok(0.75), Ok(0.0)));
    assert!(weighted([(0.5, -1.0)]).is_err() && weighted([(f64::NAN, 1.0)]).is_err());
    assert_eq!([0.3, 0.7, f64::NAN].map(|p| uncertain(p, 0.2)), [false, true, false]);
    assert_eq!([0.69, 0.7, f64::NAN].map(|p| violation([0.0, p], 0.7)), [false, true, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn between_the_thresholds_an_outcome_never_changes(values in prop::array::uniform20(0.0..=1.0)) {
        let mut last = "wait";
        for (value, outcome) in values.into_iter().zip(outcomes(&pager().build().unwrap(), values.map(|p| ("k", p)))) {
            last = if value >= 0.8 { "page" } else if value < 0.6 { "wait" } else { last };
            prop_assert_eq!(outcome, last);
        }
    }
}
