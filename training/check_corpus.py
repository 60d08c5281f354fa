"""Checks the format of marked policies and scenes. Usage: check_corpus.py FILE..."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MARK = re.compile(r"\{(?:[FAP][~*]?|[U+XOSWNH^]) [^{}\n]+\}")
ACT = re.compile(r"([a-z])((?:<[a-z])*): (.+)")


def policy_faults(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if re.search(r"[{}]", MARK.sub("", line)):
            yield number, "a brace that is not a well-formed mark on one line"


def scene_faults(lines: list[str]) -> Iterator[tuple[int, str]]:
    acts: set[str] = set()
    for number, line in enumerate(lines, 1):
        if line.startswith("#"):
            acts = set()
        elif act := ACT.fullmatch(line):
            acts.add(act[1])
        elif " => " in line:
            for label in line.rsplit(" => ", 1)[1].split():
                if label not in ("-", "!loss", "!leak") and label.lstrip("?") not in acts:
                    yield number, f"unknown label {label}"
        elif line.strip():
            yield number, "neither a title, an act nor a labelled call"


def main() -> int:
    faults = 0
    for path in map(Path, sys.argv[1:]):
        check = policy_faults if path.suffix == ".md" else scene_faults
        for number, fault in check(path.read_text(encoding="utf-8").splitlines()):
            print(f"{path}:{number}: {fault}")
            faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
