"""Runs every check against the real coding agents. Start it with `run`, which cuts off the network."""

import argparse
import re
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from capture import Capture
from checks import CHECKS
from hosts import HOSTS, Host
from project import Failure, Project


def version(project: Project) -> str:
    found = re.search(r"\d+\.\d+\.\d+", project.run(project.host.program, "--version"))
    return found[0] if found else "unknown"


def prove(host: Host, sayso: Path, root: Path, capture: Capture) -> bool:
    cache = root / "cache"
    title = f"{host.name} {version(Project(host, sayso, root / 'version', cache))}"
    passed = True
    for name, check in CHECKS.items():
        try:
            project = Project(host, sayso, root / check.__name__, cache)
            project.init()
            check(project, capture)
            print(f"ok    {title}: {name}", flush=True)
        except Failure as failure:
            passed = False
            print(f"FAIL  {title}: {name}", flush=True)
            print(f"      {failure}", file=sys.stderr)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sayso", type=Path, metavar="SAYSO", help="the path of the program to prove")
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"any of {', '.join(HOSTS)}; all by default")
    parser.add_argument("--capture", type=Path, metavar="DIR", help="write each host's events to DIR/HOST.jsonl")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.hosts) - set(HOSTS):
        parser.error(f"no such host: {', '.join(sorted(unknown))}")
    if not arguments.sayso.is_file():
        parser.error(f"no such file: {arguments.sayso}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this network has more than loopback; start the proof with `run`")

    failed = False
    for name in arguments.hosts or HOSTS:
        capture = Capture(enabled=arguments.capture is not None)
        with TemporaryDirectory(prefix="sayso-", ignore_cleanup_errors=True) as root:
            passed = prove(HOSTS[name], arguments.sayso, Path(root).resolve(), capture)
        # A failed run may have missed events, so it must not replace a complete file.
        if passed and capture.enabled:
            capture.save(arguments.capture / f"{name}.jsonl")
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
