//! Rules in code, and the same in `sayso.toml`.
#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, thread};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sayso::Outcome::{Allow, Ask, Block};
use sayso::policies::*;
use sayso::{Call, Error, Gate, GateBuilder, Journal, Outcome};
use serde_json::json;

const MINUTE: Duration = Duration::from_secs(60);

fn with(policy: impl ToolPolicy + 'static) -> GateBuilder {
    Gate::builder().without_judge().tool_policy("own", policy)
}

fn call(tool: &str) -> Call {
    Call::new(tool, json!({}))
}

fn outcome(policy: impl ToolPolicy + 'static) -> Outcome {
    with(policy).build().unwrap().check(&call("search")).outcome()
}

fn fixed(outcome: Option<Outcome>) -> impl ToolPolicy {
    move |_: &Context| outcome.map(|outcome| Decision::new(outcome, "fixed"))
}

fn from_toml(text: &str) -> Result<Gate, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sayso.toml"), text).unwrap();
    let noon = SystemTime::try_from("2026-01-05T12:00Z".parse::<jiff::Timestamp>().unwrap()).unwrap();
    Gate::builder().without_judge().config_file(folder.path().join("sayso.toml")).clock(move || noon).build()
}

#[test]
fn a_closure_gives_its_reason_and_metadata() {
    let bare = with(|_: &Context| false).build().unwrap().check(&call("search"));
    assert_eq!((bare.outcome(), bare.reason()), (Block, "Tool call denied by policy"));
    let full = with(|_: &Context| Decision::ask("it is late").with("hour", 23)).build().unwrap().check(&call("search"));
    let event = json!([{"policy": "own", "outcome": "ask", "reason": "it is late", "metadata": {"hour": 23}}]);
    assert_eq!((full.reason(), json!(full.events())), ("it is late", event));
}

#[test]
fn a_policy_sees_the_whole_context() {
    let text = r#"{"tool": "Bash", "arguments": {"command": "cd /srv && rm a"}, "context": {"agent": "a", "run": "r", "trace": "t",
        "messages": [1], "metadata": {"tier": 2}, "tool": {"category": "shell", "risk_level": "low", "capabilities": ["x"]}}}"#;
    let policy = |context: &Context| {
        let paths: Vec<_> = context.effects().iter().map(|effect| (&effect.action, &effect.path)).collect();
        let seen = json!([
            context.agent(),
            context.run(),
            context.trace(),
            context.messages(),
            context.metadata(),
            context.tool_metadata(),
            paths
        ]);
        Decision::allow().with("seen", seen)
    };
    let gate = with(policy).tool_metadata("Ba*", ToolMetadata::new().risk_level(Risk::High)).build().unwrap();
    let tool = json!({"category": "shell", "risk_level": "high", "capabilities": ["x"]});
    let expected = json!(["a", "r", "t", [1], {"tier": 2}, tool, [["delete", "/srv/a"]]]);
    assert_eq!(gate.check(&Call::from_json(text).unwrap()).events()[0].metadata["seen"], expected);
}

#[test]
fn a_failure_or_a_panic_never_allows() {
    let fails = |_: &Context| Err::<bool, _>("the directory is down");
    let panics = |_: &Context| -> bool { panic!("on purpose") };
    assert_eq!([outcome(fails), outcome(panics), outcome(FirstMatch::of(panics).with(AllowAll))], [Ask; 3]);
    assert_eq!(outcome(All::of(panics).with(DenyAll::because("closed"))), Block);
    assert!(with(fails).build().unwrap().check(&call("search")).reason().ends_with("the directory is down"));
}

#[test]
fn combinators_choose_among_opinions() {
    let opinions = [None, Some(Allow), Some(Ask), Some(Block)];
    for (one, other) in opinions.into_iter().flat_map(|one| opinions.map(|other| (one, other))) {
        let given = || one.into_iter().chain(other);
        assert_eq!(outcome(All::of(fixed(one)).with(fixed(other))), given().max().unwrap_or(Allow));
        assert_eq!(outcome(Any::of(fixed(one)).with(fixed(other))), given().min().unwrap_or(Allow));
        assert_eq!(outcome(FirstMatch::of(fixed(one)).with(fixed(other))), given().next().unwrap_or(Allow));
    }
}

#[test]
fn a_stop_reaches_further_than_leave() {
    let outcomes = |gate: Gate| {
        ["drop_table", "DROP_table", "mcp__db__drop_table", "other"].map(|tool| gate.check(&call(tool)).outcome())
    };
    assert_eq!(outcomes(with(DenyList::new(["drop_*"])).build().unwrap()), [Block, Block, Block, Allow]);
    assert_eq!(outcomes(with(AllowList::new(["drop_*"])).build().unwrap()), [Allow, Block, Block, Block]);
    assert_eq!(
        outcomes(with(DenyAll::because("no").for_tools(["drop_*"]).or_ask()).build().unwrap()),
        [Ask, Ask, Ask, Allow]
    );
}

#[test]
fn an_allow_in_code_does_not_overrule_the_judge_or_a_required_approval() {
    let gate = Gate::builder().policy_text("policy", "Never force-push.").tool_policy("all", AllowAll).build().unwrap();
    assert_eq!(gate.check(&Call::shell("git push -f")).outcome(), Block);
    assert_eq!(
        gate.check(&Call::shell("ls").with_tool_metadata(ToolMetadata::new().requires_approval())).outcome(),
        Ask
    );
}

#[test]
fn a_time_window_follows_the_wall_clock() {
    let cases = [
        ("09:00-17:00", "mon-fri", "2026-01-05T08:00Z", Allow),
        ("09:00-17:00", "mon-fri", "2026-01-05T07:59:59Z", Block),
        ("09:00-17:00", "mon-fri", "2026-01-05T16:00Z", Block),
        ("9:00 – 17:00", "Monday", "2026-07-06T07:00Z", Allow),
        // Friday's night reaches into Saturday, and Thursday's is not Friday's.
        ("22:00-06:00", "fri", "2026-01-10T02:00Z", Allow),
        ("22:00-06:00", "fri", "2026-01-09T02:00Z", Block),
        ("22:00-06:00", "sat-mon", "2026-01-06T02:00Z", Allow),
        // An hour that comes twice, and one that never comes.
        ("02:00-03:00", "sun", "2026-10-25T00:30Z", Allow),
        ("02:00-03:00", "sun", "2026-10-25T01:30Z", Allow),
        ("02:00-03:00", "sun", "2026-03-29T01:00Z", Block),
        ("00:00-24:00", "sat, sun", "2026-01-11T22:59:59Z", Allow),
    ];
    for (hours, days, time, expected) in cases {
        let now = SystemTime::try_from(time.parse::<jiff::Timestamp>().unwrap()).unwrap();
        let window = TimeWindow::new(hours, "Europe/Berlin").unwrap().on(days).unwrap();
        assert_eq!(
            with(window).clock(move || now).build().unwrap().check(&call("a")).outcome(),
            expected,
            "{hours} {days} {time}"
        );
    }
}

#[test]
fn a_limit_is_exact_across_threads() {
    for journal in [None, Some(Journal::in_memory().unwrap())] {
        let gate = journal
            .into_iter()
            .fold(with(RateLimit::calls("all", 25, MINUTE * 60)), GateBuilder::journal)
            .build()
            .unwrap();
        let ran = AtomicUsize::new(0);
        let tool = gate.wrap(|_| ran.fetch_add(1, Ordering::Relaxed));
        thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| (0..20).filter_map(|_| tool(&call("a")).ok()).count())))
        });
        assert_eq!(ran.load(Ordering::Relaxed), 25);
    }
}

#[test]
fn only_calls_that_were_allowed_count() {
    let gate =
        with(RateLimit::calls("all", 1, MINUTE).or_ask()).tool_policy("deny", DenyList::new(["drop"])).build().unwrap();
    assert!(gate.preview(&call("a")).is_allowed());
    assert_eq!(["drop", "a", "a"].map(|tool| gate.check(&call(tool)).outcome()), [Block, Allow, Block]);
}

#[test]
fn a_softened_block_does_not_hide_a_limit() {
    let limit: Box<dyn ToolPolicy> = Box::new(RateLimit::calls("none", 0, MINUTE));
    assert_eq!(outcome(All::of(DenyAll::because("closed")).with(limit).or_ask()), Block);
}

#[test]
fn scoped_leave_is_exact_and_the_highest_risk_counts() {
    let listed = with(FirstMatch::of(AllowAll.for_tools(["read"])).with(DenyAll::because("no"))).build().unwrap();
    assert_eq!(["read", "mcp__other__read"].map(|tool| listed.check(&call(tool)).outcome()), [Allow, Block]);
    let [high, low] = [Risk::High, Risk::Low].map(|risk| ToolMetadata::new().risk_level(risk));
    let rated = with(MaxRisk(Risk::Low)).tool_metadata("drop", high).tool_metadata("*", low).build().unwrap();
    assert_eq!(["get", "drop", "mcp__db__drop"].map(|tool| rated.check(&call(tool)).outcome()), [Allow, Block, Block]);
}

#[test]
fn a_sum_is_exact_and_cannot_be_dodged() {
    let gate = with(RateLimit::sum("refunds", "amount", 0.3, MINUTE)).build().unwrap();
    let amounts = [json!(-5), json!(null), json!("lots"), json!(1e300), json!(0.1), json!("$0.20"), json!(0.01)];
    let outcomes = amounts.map(|amount| gate.check(&Call::new("refund", json!({ "amount": amount }))).outcome());
    assert_eq!(outcomes, [Block, Block, Block, Block, Allow, Allow, Block]);
}

#[test]
fn every_built_in_can_be_written_in_toml() {
    let gate = from_toml(
        r#"
        metadata.wipe = { risk_level = "high", category = "admin" }
        metadata.ban = { risk_level = "low", category = "admin" }
        metadata.pay = { requires_approval = true }
        filter = [
            { tool = ["wipe", "unrated"], max_risk = "medium" },
            { tool = "ban", deny_categories = "admin", otherwise = "ask" },
            { tool = "export", caller.user.tier = ["pro", "team"] },
        ]
        time_window = [{ tool = "deploy", hours = "09:00-17:00", days = ["mon", "tue"], zone = "Asia/Tokyo" }]
        rate_limit = [{ tool = "mail", calls = 1, per = "1m", by = ["agent", "arguments.to"] }]
        "#,
    )
    .unwrap();
    let mail = |agent, to| Call::new("mail", json!({ "to": to })).with_agent(agent);
    let cases = [
        (call("wipe"), Block),
        (call("unrated"), Ask),
        (call("ban"), Ask),
        (call("pay"), Ask),
        (call("export"), Block),
        (call("export").with_metadata(json!({"user": {"tier": "team"}})), Allow),
        (call("deploy"), Block),
        (mail("a", "x@example.com"), Allow),
        (mail("a", "X@example.com "), Block),
        (mail("b", "x@example.com"), Allow),
        (mail("a", "y@example.com"), Allow),
    ];
    for (call, expected) in cases {
        assert_eq!(gate.check(&call).outcome(), expected, "{call:?}");
    }
}

#[test]
fn a_wrong_table_is_named_by_its_line() {
    for (table, cause) in [
        ("[[rate_limit]]\nper = '1m'", ":3: a rate limit needs either"),
        ("[[rate_limit]]\ncalls = 1\nper = 'often'", ":5: "),
        ("[[rate_limit]]\ncalls = -1\nper = '1m'", ":4: "),
        ("[[rate_limit]]\ncalls = 1\nper = '0s'", ":3: `per` must be longer"),
        ("[[rate_limit]]\ncalls = 1\nper = '1m'\nby = 'to'", ":3: `by` takes"),
        ("[[time_window]]\nhours = '9-5'\nzone = 'UTC'", ":3: `9-5` is not two"),
        ("[[time_window]]\nhours = '09:00-17:00'\nzone = 'Mars'", ":3: `Mars` is not a time zone"),
        ("[[time_window]]\nhours = '09:00-17:00'\nzone = 'UTC'\ndays = 'mo'", ":3: `mo` is not a day"),
        ("[[filter]]\nrisk = 'low'", ":4: unknown key `risk`"),
        ("[[filter]]\ntool = 'a'", ":3: a filter needs"),
    ] {
        let error = from_toml(&format!("deadline = '1s'\n\n{table}")).unwrap_err().to_string();
        assert!(error.contains(&format!("sayso.toml{cause}")), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_limit_allows_just_what_fits_its_sliding_window(steps in prop::collection::vec((0..40_u64, 0..8_u64), 1..30), is_stored: bool) {
        let now = Arc::new(AtomicU64::new(1_000_000));
        let clock = now.clone();
        let builder = with(RateLimit::sum("all", "n", 10.0, MINUTE)).clock(move || UNIX_EPOCH + Duration::from_secs(clock.load(Ordering::Relaxed)));
        let gate = if is_stored { builder.journal(Journal::in_memory().unwrap()) } else { builder }.build().unwrap();
        let mut allowed: Vec<(u64, u64)> = Vec::new();
        for (pause, amount) in steps {
            let time = now.fetch_add(pause, Ordering::Relaxed) + pause;
            let fits = allowed.iter().filter(|(then, _)| then + 60 > time).map(|(_, own)| own).sum::<u64>() + amount <= 10;
            prop_assert_eq!(gate.check(&Call::new("pay", json!({ "n": amount }))).is_allowed(), fits);
            allowed.extend(fits.then_some((time, amount)));
        }
    }
}
