"""Reads the marked policies into units whose words carry labels."""

import re
import zlib
from dataclasses import dataclass
from typing import Any

from prepare import CORPUS, prepared

# In the order of `Role` and `Link` in crates/sayso-judge/src/reader/tagger.rs.
ROLES = "-FUAPXOSWN^"
LINKS = "+n~*"
FORCES = "FUAP"
MARK = re.compile(r"\{([A-Z+^])([~*]?) ([^{}\n]+)\}")


@dataclass(frozen=True)
class Word:
    text: str
    role: str = "-"
    link: str = "+"


@dataclass
class Unit:
    context: list[Word]
    words: list[Word]
    is_held_out: bool = False


@dataclass
class Mark:
    role: str
    link: str
    start: int
    end: int
    text: str


def unmarked(policy: str) -> tuple[str, list[Mark]]:
    """The policy as its writer wrote it, and its marks by byte."""
    text, marks, position, force = "", [], 0, "P"
    for found in MARK.finditer(policy):
        role, link, words = found.groups()
        text += policy[position : found.start()]
        start, position = len(text.encode()), found.end()
        text += "" if role == "^" else words
        force = role if role in FORCES else force
        link = link or ("n" if role in FORCES else "+")
        marks.append(Mark(force if role == "+" else role, link, start, len(text.encode()), words))
    return text + policy[position:], marks


def labelled(unit: dict[str, Any], marks: list[Mark]) -> Unit:
    words, started = [], set()
    for text, start, end in unit["words"]:
        mark = next((mark for mark in marks if mark.role != "^" and start < mark.end and end > mark.start), None)
        link = mark.link if mark and mark.start not in started else "+"
        started.add(mark and mark.start)
        words.append(Word(text, mark.role if mark else "-", link))

    # Where a column's name is the case, it takes the force of its cell.
    for cell, name in unit["cells"]:
        if any(word.role == "H" for word in words[name:cell]):
            end = next((i for i in range(cell, len(words)) if words[i].text == "|"), len(words))
            role = next((word.role for word in words[cell:end] if word.role in FORCES), "-")
            first = next(i for i in range(name, cell) if words[i].role == "H")
            for i in range(name, end):
                words[i] = Word(words[i].text, role if words[i].role == "H" else "-", "n" if i == first else "+")

    context = [Word(text) for text, _, _ in unit["context"]]
    own = [(start, end) for _, start, end in unit["words"][unit["cells"][0][0] if unit["cells"] else 0 :] if end]
    for mark in marks:
        if mark.role == "^" and own and own[0][0] < mark.start <= max(end for _, end in own) + 1:
            borrow(context, mark.text)
    return Unit(context, words)


def borrow(context: list[Word], text: str) -> None:
    def plain(words: str) -> str:
        return re.sub(r"[\s`*]", "", words).lower()

    for start in reversed(range(len(context))):
        for end in range(start + 1, len(context) + 1):
            if plain("".join(word.text for word in context[start:end])) == plain(text):
                context[start:end] = [Word(word.text, "^") for word in context[start:end]]
                return


def load() -> list[Unit]:
    files = sorted((CORPUS / "policies").glob("*.md"))
    policies = [unmarked(part) for file in files for part in file.read_text(encoding="utf-8").split("\n%%%\n")]
    units = []
    for (text, marks), cut in zip(policies, prepared({"policy": text} for text, _ in policies), strict=True):
        for unit in (labelled(unit, marks) for unit in cut):
            unit.is_held_out = zlib.crc32(text.encode()) % 20 == 0
            units.append(unit)
    return units
