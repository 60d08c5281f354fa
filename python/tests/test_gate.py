import asyncio
import json
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import sayso
from sayso import policies as built_in

POLICY = "Never force-push. Ask before sending email."
MAIL = ("send_email", {"to": "press@example.org"})
COMMAND = str(Path(sys.executable).with_name("sayso"))


def coded(*policies, **options):
    return sayso.Gate(model="none", policies=policies, **options)


def test_a_verdict_is_the_commands_and_is_true_only_for_allow():
    Path("rules.md").write_text(POLICY)
    gate = sayso.Gate("rules.md")
    for tool, arguments in [("shell", {"command": "ls"}), MAIL, ("shell", {"command": "git push -f"})]:
        verdict = gate.check(tool, arguments, id="c")
        command = [COMMAND, "scan", "-", "--json", "--policy", "rules.md"]
        printed = json.loads(subprocess.check_output(command, input=json.dumps(verdict.call.to_dict()), text=True))
        assert printed.keys() == verdict.to_dict().keys() and all(hasattr(verdict, key) for key in printed)
        assert (verdict.outcome, verdict.call_id, vars(verdict.answers)) == (
            printed["outcome"],
            "c",
            printed["answers"],
        )
        assert bool(verdict) == (verdict.outcome == "allow") == (verdict.denial is None)
    assert (verdict.rule, verdict.judge.model) == (sayso.Rule("Never force-push.", "rules.md", 1), "embedded")


@pytest.mark.parametrize(
    ("build", "kind", "cause"),
    [
        (lambda: sayso.Gate("gone.md"), sayso.Error, "gone.md"),
        (lambda: sayso.Gate(markdown=""), sayso.Error, "empty"),
        (lambda: sayso.Gate(model="nonsense"), sayso.Error, "nonsense"),
        (lambda: sayso.Gate(thresholds={"block": 2}), ValueError, "threshold"),
        (lambda: coded(built_in.AllowAll), TypeError, "instance"),
        (lambda: coded(asyncio.sleep), TypeError, "async"),
        (lambda: coded().check("tool", [1]), ValueError, "object"),
        (lambda: coded().check("tool", sesion="s"), TypeError, "sesion"),
        (lambda: built_in.RateLimit("a", per=1), ValueError, "calls"),
        (lambda: built_in.RateLimit("a", calls=1, per=1, by="user"), ValueError, "`by`"),
        (lambda: built_in.TimeWindow("9-5", "Mars"), ValueError, "9-5|Mars"),
        (lambda: sayso.Journal().approve("nothing"), sayso.Error, "no record"),
    ],
)
def test_a_mistake_is_named(build, kind, cause):
    with pytest.raises(kind, match=cause):
        build()


@pytest.mark.parametrize(
    ("policy", "outcome"),
    [
        (lambda _: True, "allow"),
        (lambda _: False, "block"),
        (lambda _: sayso.Decision.abstain(), "allow"),
        (lambda _: None, "ask"),
        (lambda _: "allow", "ask"),
        (lambda _: 1, "ask"),
        (lambda _: sayso.Decision("yes"), "ask"),
        (lambda context: context.effects[0].action != "delete", "block"),
        (lambda context: context.arguments.clear() is None, "allow"),
        (lambda _: bool(coded(built_in.DenyAll()).check("inner")), "block"),
        (built_in.Policy(lambda _: False).for_tools("other"), "allow"),
        (built_in.DenyList("shell").or_ask(), "ask"),
        (built_in.FirstMatch(built_in.DenyList("other"), built_in.AllowAll(), built_in.DenyAll()), "allow"),
        (built_in.Categories(only="search"), "ask"),
        (built_in.Approval(lambda _: True), "allow"),
        (built_in.Approval(lambda _: "no"), "block"),
    ],
)
def test_what_a_policy_may_say(policy, outcome):
    verdict = coded(policy).check("shell", {"command": "rm a"})
    assert (verdict.outcome, verdict.call.arguments) == (outcome, {"command": "rm a"})


def test_a_policy_leaves_an_event_under_its_name():
    def audit(_):
        return sayso.Decision.ask("look first", ticket=7)

    assert coded(audit).check("tool").events == [sayso.Event("audit", "ask", "look first", {"ticket": 7})]


def test_an_exception_in_a_policy_never_allows_and_keeps_its_traceback(caplog):
    def faulty(context):
        return context.arguments["gone"]

    def interrupted(_):
        raise KeyboardInterrupt

    verdict = coded(faulty).check("tool")
    assert not verdict and "KeyError" in verdict.reason and "in faulty" in caplog.text
    assert traceback.extract_tb(verdict.error.__traceback__)[-1].name == "faulty"
    with pytest.raises(KeyboardInterrupt):
        coded(interrupted).check("tool")
    with pytest.raises(ZeroDivisionError):
        coded(clock=lambda: 1 / 0).check("tool")


def test_the_decorator_judges_every_argument():
    seen, ran = [], []
    gate = coded(lambda context: seen.append(context.arguments) or context.arguments["to"] != "root")

    class Mailer:
        @gate.guard
        def send(self, to="root", *more, **options):
            ran.append(to)

    @gate.guard(name="send", ignore=["ctx"])
    async def send_later(to, ctx=asyncio):
        ran.append(to)

    Mailer().send("a", "b", urgent=True)
    asyncio.run(send_later("c"))
    for refused in [Mailer().send, lambda: asyncio.run(send_later("root"))]:
        with pytest.raises(sayso.Denied, match="denied by policy") as denied:
            refused()
        assert str(pickle.loads(pickle.dumps(denied.value))) == str(denied.value)
    assert (ran, seen[0]) == (["a", "c"], {"to": "a", "more": ["b"], "urgent": True})


def test_the_journal_holds_approvals_grants_and_labels():
    journal = sayso.Journal()
    gate = sayso.Gate(markdown=POLICY, journal=journal)
    held = gate.check(*MAIL, run="r")
    assert held.queued and [(own.id, own.arguments) for own in journal.pending()] == [(held.id, MAIL[1])]
    subprocess.run([COMMAND, "approve", held.id, "--by", "on-call"], check=True)
    assert [gate.check(*MAIL).outcome for _ in range(2)] == ["allow", "ask"]
    assert journal.record(held.id).review.by == "on-call"

    journal.grant(journal.pending()[0].id, timedelta(hours=1))
    assert all(gate.check(*MAIL) for _ in range(2))
    journal.revoke(journal.grants()[0].id)
    journal.deny(gate.check(*MAIL).id, reason="not today")
    assert "not today" in gate.check(*MAIL).reason

    journal.label(held.id, "block")
    assert [own.label for own in journal.records(run="r", since=datetime.now() - timedelta(hours=1))] == ["block"]
    journal.erase(held.id)
    assert journal.record(held.id).tool is None and journal.prune(datetime.now() + timedelta(1)) and journal.verify()


def test_an_async_wait_lets_other_tasks_run():
    journal = sayso.Journal.in_memory()
    gate = coded(built_in.DenyAll().or_ask(), journal=journal)

    async def approve():
        while not journal.pending():
            await asyncio.sleep(0.01)
        journal.approve(journal.pending()[0].id)

    async def yes(_):
        return True

    async def main():
        waited, _ = await asyncio.gather(gate.acheck("tool", wait=60), approve())
        return [waited, await gate.acheck("tool", on_ask=yes), await gate.acheck("tool", wait=0.01)]

    assert [own.outcome for own in asyncio.run(main())] == ["allow", "allow", "ask"]


@pytest.mark.parametrize(
    "waiter", [[sys.executable, "wait.py"], [COMMAND, "check", "--wait", "--shell", "ls", "--config", "c.toml"]]
)
def test_ctrl_c_interrupts_a_wait(waiter):
    Path("c.toml").write_text('model = "none"\ntools.ask = ["*"]')
    Path("wait.py").write_text(
        "import sayso\nsayso.Gate(config='c.toml', journal=sayso.Journal()).check('a', wait=600)"
    )
    journal = sayso.Journal()
    with subprocess.Popen(
        waiter, stderr=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    ) as child:
        while not journal.pending():
            assert child.poll() is None
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT


def test_python_runs_while_the_gate_judges():
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            questions = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["questions"]
            self.send_response(200)
            self.end_headers()
            answers = {name: {"type": "noul", "noul": 0.0} for name in questions}
            self.wfile.write(json.dumps({"model": "own", "answers": answers}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        verdict = sayso.Gate(markdown=POLICY, model=f"http://127.0.0.1:{server.server_port}").check(*MAIL)
    assert verdict and verdict.judge.model == "own"


def test_threads_share_a_limit_exactly():
    gate = coded(lambda _: True, built_in.RateLimit("all", calls=50, per=3600), journal=sayso.Journal.in_memory())
    with ThreadPoolExecutor(8) as pool:
        assert sum(map(bool, pool.map(gate.check, ["tool"] * 200))) == 50


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_judges_but_does_not_share_a_connection():
    gate, recorded = sayso.Gate(markdown=POLICY), coded(journal=sayso.Journal())

    def judge():
        assert gate.check("shell", {"command": "git push -f"}).outcome == "block"
        assert "forked" in recorded.check("tool").reason

    child = multiprocessing.get_context("fork").Process(target=judge, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_command_hooks_itself_in_and_the_package_needs_no_other():
    subprocess.run([sys.executable, "-m", "sayso", "init", "claude"], check=True, env={"HOME": str(Path.cwd().parent)})
    assert COMMAND in Path(".claude/settings.json").read_text()
    loaded = "import sys, sayso; print(*{name.split('.')[0] for name in sys.modules} - sys.stdlib_module_names)"
    names = subprocess.check_output([sys.executable, "-c", loaded], text=True).split()
    assert [name for name in names if not name.startswith("_")] == ["sayso"]


def test_the_package_holds_the_weights_once():
    module = Path(sayso._native.__file__).read_bytes()
    files = list((Path(__file__).parents[2] / "crates/sayso-judge/weights").iterdir())
    assert files and [module.count(own.read_bytes()[:2_000_000]) for own in files] == [1] * len(files)


def test_an_adapter_needs_no_import_of_its_own():
    subprocess.run([sys.executable, "-c", "import sayso; sayso.aisuite.GatePolicy"], check=True)


def test_what_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="no file"):
        sayso.Gate(Path().glob("none-*.md"))
    with pytest.raises(TypeError, match="would not be called"):
        type("Mine", (built_in.AllowList,), {"evaluate": lambda *_: False})


def test_a_wait_may_be_endless_and_a_prompt_may_decline():
    gate = coded(lambda _: sayso.Decision.ask("sure?"), journal=sayso.Journal.in_memory())
    held = gate.check("look")
    assert "not today" in gate.decline(held, by="on-call", reason="not today").reason
    assert gate.wait(held, float("inf")).outcome == "block"


def test_open_prompts_hold_up_neither_other_calls_nor_the_exit():
    program = """
import asyncio, threading, sayso
gate = sayso.Gate(model="none", policies=[lambda own: own.tool == "look" or sayso.Decision.ask("sure?")])
async def main():
    opened = []
    held = [asyncio.create_task(gate.acheck("pay", on_ask=lambda _: opened.append(1) or threading.Event().wait()))
            for _ in range(40)]
    while len(opened) < len(held):
        await asyncio.sleep(0.01)
    assert await gate.acheck("look")
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
