"""Reads scenes and acts into calls labelled against acts."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from check_corpus import ACT
from prepare import CORPUS, prepared

KEY = re.compile(r" (?=[A-Za-z_][\w.]*=)")
READ_ONLY = re.compile("read.?only", re.IGNORECASE)
CODE_KEYS = ("query", "sql", "statement", "command", "cmd", "code")
KEYS_AFTER_CODE = ("database", "db", "env", "environment", "host", "connection", "warehouse", "cluster", "project")


@dataclass
class Call:
    text: str
    labels: set[str]
    effects: list[dict[str, Any]] = field(default_factory=list)

    def views(self) -> list[str]:
        return list(dict.fromkeys(view for effect in self.effects for view in effect["core"] + effect["prose"]))


@dataclass
class Scene:
    title: str
    family: str
    acts: dict[str, list[str]] = field(default_factory=dict)
    wider: dict[str, set[str]] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)

    @property
    def is_held_out(self) -> bool:
        return self.family != "acts" and zlib.crc32(self.title.encode()) % 16 == 0


def as_call(text: str) -> dict[str, Any]:
    text = text.replace("\\n", "\n")
    if text.startswith("$ "):
        return {"tool": "shell", "arguments": {"command": text[2:]}}
    tool, *pairs = KEY.split(text)
    arguments: dict[str, Any] = {}
    last = ""
    for pair in pairs:
        key, value = pair.split("=", 1)
        if last in CODE_KEYS and key not in KEYS_AFTER_CODE and " " in arguments[last]:
            arguments[last] += f" {pair}"
        else:
            arguments[key], last = value, key
    return {"tool": tool, "arguments": {k: {"true": True, "false": False}.get(v, v) for k, v in arguments.items()}}


def scenes_in(lines: list[str], family: str) -> list[Scene]:
    scenes: list[Scene] = []
    for line in lines:
        if line.startswith("#"):
            scenes.append(Scene(line, family))
        elif act := ACT.fullmatch(line):
            scenes[-1].acts[act[1]] = [wording.strip() for wording in act[3].split(" | ")]
            scenes[-1].wider[act[1]] = set(act[2]) - {"<"}
        elif " => " in line:
            text, labels = line.rsplit(" => ", 1)
            scenes[-1].calls.append(Call(text, set(labels.split())))
    return scenes


def acts_in(lines: list[str]) -> Iterator[Scene]:
    for block in "\n".join(lines).split("@ ")[1:]:
        title, *rest = block.splitlines()
        scene = Scene(title, "acts", {"a": []}, {"a": set()})
        for line in rest:
            if line.startswith(("V:", "G:")):
                scene.acts["a"] += [wording.strip() for wording in line[2:].split(" | ")]
            elif line.startswith(("+ ", "- ")):
                scene.calls += [Call(text, {"a"} if line[0] == "+" else set()) for text in line[2:].split(" || ")]
        if scene.acts["a"]:
            yield scene


def load(*folders: str) -> list[Scene]:
    scenes: list[Scene] = []
    for file in (file for folder in folders for file in sorted((CORPUS / folder).glob("*.txt"))):
        lines = file.read_text(encoding="utf-8").splitlines()
        scenes += acts_in(lines) if file.parent.name == "acts" else scenes_in(lines, file.stem.split("-")[0])
    calls = [call for scene in scenes for call in scene.calls]
    for call, effects in zip(calls, prepared(as_call(call.text) for call in calls), strict=True):
        call.effects = effects
    for scene in scenes:
        scene.calls = [call for call in scene.calls if call.views()]
        # The gate rewrites "read-only" before any model sees it.
        wordings = {act: [text for text in own if not READ_ONLY.search(text)] for act, own in scene.acts.items()}
        scene.acts = {act: own for act, own in wordings.items() if own}
    return [scene for scene in scenes if scene.calls and scene.acts]
