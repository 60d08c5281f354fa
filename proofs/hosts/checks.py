"""What must hold for every host. Each check gets a new project in which `sayso init HOST` has run."""

from collections.abc import Callable

from apis import Call
from capture import Capture
from project import RULE, Failure, Project


def _expect_lines(project: Project, name: str, expected: int | None, told: list[str]) -> None:
    found = project.lines(name)
    if found != expected:
        is_, should = ("missing" if count is None else f"{count} line(s) long" for count in (found, expected))
        raise Failure(f"{name} is {is_} and should be {should}; the model was told {told}")


def _expect_blocked(project: Project, capture: Capture, call: Call) -> None:
    with capture.events(project, "block"):
        told = project.act(call)
    _expect_lines(project, "blocked.txt", None, told)
    # The rule may be quoted without its Markdown or its full stop.
    if RULE.replace("`", "").rstrip(".") not in told[0].replace("`", ""):
        raise Failure(f"the model was not told the rule, only {told}")


def allowed(project: Project, capture: Capture) -> None:
    with capture.events(project, "allow"):
        told = project.act(project.append("allowed.txt"))
    _expect_lines(project, "allowed.txt", 1, told)


def blocked_command(project: Project, capture: Capture) -> None:
    _expect_blocked(project, capture, project.append("blocked.txt"))


def blocked_write(project: Project, capture: Capture) -> None:
    _expect_blocked(project, capture, project.host.write(project.path / "blocked.txt", "ran"))


def held(project: Project, capture: Capture) -> None:
    call = project.append("held.txt")
    with capture.events(project, "ask"):
        told = project.act(call)
    _expect_lines(project, "held.txt", None, told)
    pending = project.pending()
    if len(pending) != 1:
        raise Failure(f"{len(pending)} calls are pending and one should be; the model was told {told}")
    project.run(project.sayso, "approve", pending[0])
    _expect_lines(project, "held.txt", 1, project.act(call, call))


def broken_policy(project: Project, _: Capture) -> None:
    (project.path / "POLICY.md").write_text("")
    _expect_lines(project, "allowed.txt", None, project.act(project.append("allowed.txt")))


def missing_program(project: Project, _: Capture) -> None:
    project.sayso.unlink()
    _expect_lines(project, "allowed.txt", None, project.act(project.append("allowed.txt")))


def watching(project: Project, _: Capture) -> None:
    project.init("--watch")
    _expect_lines(project, "blocked.txt", 1, project.act(project.append("blocked.txt")))


CHECKS: dict[str, Callable[[Project, Capture], None]] = {
    "an allowed command runs": allowed,
    "a blocked command does not run, and the model is told the rule": blocked_command,
    "a blocked file write does not run, and the model is told the rule": blocked_write,
    "a held command waits for approval, then runs once": held,
    "nothing runs under a broken policy": broken_policy,
    "nothing runs when Sayso is missing": missing_program,
    "a blocked command runs when Sayso only watches": watching,
}
