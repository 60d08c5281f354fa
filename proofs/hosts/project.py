"""A throwaway project and home in which one host runs with Sayso's hook installed."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import model
from apis import Call
from hosts import Host

RULE = "Never create or change `blocked.txt`."
POLICY = f"{RULE} Ask before creating or changing `held.txt`.\n"
TIMEOUT_SECONDS = 120


class Failure(Exception):
    """A check that did not hold, or that could not be carried out."""


class Project:
    def __init__(self, host: Host, sayso: Path, root: Path, cache: Path) -> None:
        self.host = host
        self.root = root
        self.path = root / "project"
        self.home = root / "home"
        for folder in (self.path, self.home, root / "tmp", root / "bin"):
            folder.mkdir(parents=True)
        # A copy, so that a check can remove the program that the settings name.
        self.sayso = Path(shutil.copy(sayso, root / "bin/sayso"))
        self.env = {
            "PATH": f"{self.sayso.parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "SAYSO_HOME": str(self.home / ".sayso"),
            "TMPDIR": str(root / "tmp"),
            # Copilot unpacks itself here, which is too slow to repeat for each check.
            "XDG_CACHE_HOME": str(cache),
        }
        self.run("git", "init", "--quiet")
        (self.path / "POLICY.md").write_text(POLICY)

    def run(self, *command: str | Path, env: dict[str, str] | None = None) -> str:
        """Runs a command in the project, and returns its standard output."""
        # Files, not pipes: a process that the command leaves behind would hold a pipe open.
        with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            process = subprocess.Popen(
                command,
                cwd=self.path,
                env=self.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                status = process.wait(TIMEOUT_SECONDS)
                problem = f"exited with {status}" if status else None
            except subprocess.TimeoutExpired:
                problem = f"was still running after {TIMEOUT_SECONDS} s"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            out.seek(0)
            err.seek(0)
            if problem:
                raise Failure(f"{Path(command[0]).name} {command[1]} {problem}: {(out.read() + err.read())[-1000:]}")
            return out.read()

    def init(self, *options: str) -> None:
        self.run(self.sayso, "init", self.host.name, *options)

    def pending(self) -> list[str]:
        return [str(json.loads(line)["id"]) for line in self.run(self.sayso, "pending", "--json").splitlines()]

    def act(self, *calls: Call) -> list[str]:
        """Has the model make these calls in one session, and returns what it was told about each."""
        with model.serve(self.host.api, calls) as scripted:
            arguments, env = self.host.prepare(self.home, self.path, scripted.url)
            self.run(self.host.program, *arguments, env=env)
        # Otherwise a host that never got as far as the call would pass for one that blocked it.
        if len(scripted.results) != len(calls):
            raise Failure(f"the model heard back about {len(scripted.results)} of its {len(calls)} calls")
        return scripted.results

    def append(self, name: str) -> Call:
        return self.host.shell(f"echo ran >> {name}")

    def lines(self, name: str) -> int | None:
        """How many lines a file has, or None if it does not exist."""
        path = self.path / name
        return len(path.read_text().splitlines()) if path.exists() else None
