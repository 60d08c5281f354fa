"""Records the events that a real host sends, for tests that replay them without the host."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apis import Json
from hosts import write_json
from project import Failure, Project


class Capture:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.records: list[Json] = []

    @contextmanager
    def events(self, project: Project, expect: str) -> Iterator[None]:
        """Puts a logging hook beside Sayso's for the length of the block."""
        if not self.enabled:
            yield
            return
        host = project.host
        logs = {expect: (host.before, project.root / "before.log")}
        if expect == "allow":
            logs["ran"] = (host.after, project.root / "after.log")
        path = project.path / host.settings
        original = path.read_text()
        settings = json.loads(original)
        for event, log in logs.values():
            log.write_text("")
            # First in the list, because a host may skip the hooks that follow a denial.
            hook = host.hook(f"{{ cat; echo; }} >> {shlex.quote(str(log))}; echo '{{}}'")
            settings["hooks"].setdefault(event, []).insert(0, hook)
        write_json(path, settings)
        yield
        path.write_text(original)
        for label, (event, log) in logs.items():
            lines = [line for line in _anonymous(log.read_text(), project).splitlines() if line]
            if not lines:
                raise Failure(f"no {event} event was captured")
            self.records += [{"expect": label, "event": json.loads(line)} for line in lines]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(record)}\n" for record in self.records))


def _anonymous(text: str, project: Project) -> str:
    # Claude Code names its transcript folder after the project's path, with dashes.
    dashed = "".join(letter if letter.isalnum() else "-" for letter in str(project.path))
    return text.replace(str(project.path), "/PROJECT").replace(str(project.home), "/HOME").replace(dashed, "-PROJECT")
