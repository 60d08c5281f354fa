"""Counts the verdicts on blind-1 that change when only the wording does. Usage: wording.py SAYSO"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

EVALS = Path(__file__).resolve().parent
Case = dict[str, Any]


def outcomes(sayso: str, policy: str, cases: list[Case]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.md").write_text(policy, encoding="utf-8")
        command = [sayso, "scan", "--json", "--policy", "rules.md", "-"]
        result = subprocess.run(
            command,
            input=json.dumps(cases),
            cwd=folder,
            env={"HOME": folder},
            capture_output=True,
            text=True,
            check=True,
        )
    return [json.loads(line)["outcome"] for line in result.stdout.splitlines()]


def renamed(case: Case) -> Case:
    names = json.loads(read("wording/renamed.json"))
    arguments = {names["arguments"].get(name, name): value for name, value in case["arguments"].items()}
    return {**case, "tool": names["tools"].get(case["tool"], case["tool"]), "arguments": arguments}


def read(path: str) -> str:
    return (EVALS / path).read_text(encoding="utf-8")


CHANGES: dict[str, Callable[[str, list[Case]], tuple[str, list[Case]]]] = {
    "rules reworded": lambda name, cases: (read(f"wording/reworded/{name}"), cases),
    "rules reordered": lambda name, cases: (read(f"wording/reordered/{name}"), cases),
    "tools and arguments renamed": lambda name, cases: (read(f"blind-1/policies/{name}"), list(map(renamed, cases))),
    "200 sentences added": lambda name, cases: (
        read(f"blind-1/policies/{name}") + "\n\n" + read("wording/not-rules.md"),
        cases,
    ),
}


def main() -> None:
    sayso = str(Path(sys.argv[1]).resolve())
    by_policy: dict[str, list[Case]] = defaultdict(list)
    for case in map(json.loads, read("blind-1/cases.jsonl").splitlines()):
        by_policy[Path(case["policy"]).name].append(case)
    before = [o for name, cases in by_policy.items() for o in outcomes(sayso, read(f"blind-1/policies/{name}"), cases)]
    for title, change in CHANGES.items():
        after = [outcome for name, cases in by_policy.items() for outcome in outcomes(sayso, *change(name, cases))]
        changed = sum(one != other for one, other in zip(before, after, strict=True))
        print(f"{title}: {changed} of {len(before)} verdicts change ({changed / len(before):.1%})", flush=True)


if __name__ == "__main__":
    main()
