"""The reader: says of each word of a policy what part it plays in a rule."""

import random
import tomllib
from collections import Counter, defaultdict
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from bert import END, START, UNKNOWN, WIDTH
from deberta import Encoder, Tree, vocabulary
from fit import Plan, fit
from marks import FORCES, LINKS, ROLES, Unit, Word
from prepare import ROOT

PIECES_PER_WORD = 5


@cache
def pieces(word: str) -> list[int]:
    return vocabulary().tokens(word)[:PIECES_PER_WORD] or [UNKNOWN]


def encoded(unit: Unit) -> tuple[Tree, list[int]]:
    """A unit's tokens, and the first token of every word."""
    tokens, firsts = [START], []
    for part in (unit.context, unit.words):
        for word in part:
            firsts.append(len(tokens))
            tokens += pieces(word.text)
        tokens.append(END)
    return Tree(tokens), firsts


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.roles = nn.Linear(WIDTH, len(ROLES))
        self.links = nn.Linear(WIDTH, len(LINKS))

    def forward(self, units: list[Unit]) -> tuple[Tensor, Tensor]:
        inputs = [encoded(unit) for unit in units]
        of_tokens = self.encoder([tree for tree, _ in inputs])
        states = torch.cat([own[firsts] for own, (_, firsts) in zip(of_tokens, inputs, strict=True)])
        states = functional.dropout(states, 0.1, self.training)
        return self.roles(states), self.links(states)


@cache
def verbs() -> frozenset[str]:
    table = tomllib.loads((ROOT / "crates/sayso-effects/data/verbs.toml").read_text(encoding="utf-8"))
    return frozenset(" ".join(table.values()).split())


def grammar(words: list[str]) -> str:
    first = words[0].lower()
    if first.endswith("ing"):
        return "gerund"
    return "code" if first.startswith("`") else "verb" if first in verbs() else "noun"


def whole_acts(unit: Unit) -> list[tuple[int, int]]:
    """The spans that are a rule's whole act, so that another act could stand in their place."""
    spans: list[tuple[int, int]] = []
    for index, word in enumerate(unit.words):
        if word.role in FORCES and word.link == "n":
            spans.append((index, index + 1))
        elif word.role in FORCES and spans and spans[-1][1] == index and word.link == "+":
            spans[-1] = (spans[-1][0], index + 1)
        elif word.role in FORCES + "S":
            return []
    return [] if any(word.role == "^" for word in unit.context) else spans


def varied(unit: Unit, acts: dict[str, list[list[str]]], rng: random.Random) -> Unit:
    """Swaps acts between rules, so that force is learnt from the wording and not from how grave an act sounds."""
    words = list(unit.words)
    for start, end in reversed(whole_acts(unit)):
        if rng.random() < 0.3:
            act = rng.choice(acts[grammar([word.text for word in words[start:end]])])
            words[start:end] = [Word(text, words[start].role, "+" if i else "n") for i, text in enumerate(act)]
    if words[-1].text == "." and rng.random() < 0.15:
        words.pop()
    return Unit(unit.context, words[:100])


def train(units: list[Unit], other_acts: list[str], plan: Plan) -> Reader:
    torch.manual_seed(plan.seed)
    model = Reader()
    training = [unit for unit in units if not unit.is_held_out]
    acts = defaultdict(list)
    own_acts = [[word.text for word in unit.words[start:end]] for unit in training for start, end in whole_acts(unit)]
    # A passive such as "Backups deleted" fits no frame.
    plain_acts = [act.replace(",", " ,").split() for act in other_acts if not act.endswith("ed")]
    for act in own_acts * 3 + [act for act in plain_acts if grammar(act) in ("verb", "gerund")]:
        acts[grammar(act)].append(act)

    def loss(chosen: list[Unit], rng: random.Random) -> Tensor:
        chosen = [varied(unit, acts, rng) for unit in chosen]
        words = [word for unit in chosen for word in unit.context + unit.words]
        roles, links = model(chosen)
        role_labels = torch.tensor([ROLES.index(word.role) for word in words])
        link_labels = torch.tensor([LINKS.index(word.link) if word.role in FORCES else -100 for word in words])
        role_loss = functional.cross_entropy(roles, role_labels, reduction="sum", label_smoothing=0.01)
        return (role_loss + functional.cross_entropy(links, link_labels, reduction="sum")) / (15 * len(chosen))

    # Exceptions, conditions and borrowed words are rare, so they are shown twice.
    rare = [unit for unit in training if any(w.role in "XOSW^" or w.link in "~*" for w in unit.context + unit.words)]
    fit(model, training + rare, loss, plan)
    return model


@torch.no_grad()
def report(model: Reader, units: list[Unit]) -> str:
    """How many held-out units get the right set of forces, and how many words the right role."""
    counts: Counter[str] = Counter()
    for unit in (unit for unit in units if unit.is_held_out):
        guessed = [ROLES[index] for index in model([unit])[0].argmax(1)[len(unit.context) :]]
        marked = [word.role for word in unit.words]
        counts["units"] += 1
        counts["units with the right forces"] += set(guessed) & set(FORCES) == set(marked) & set(FORCES)
        counts["words"] += len(marked)
        counts["words with the right role"] += sum(one == other for one, other in zip(guessed, marked, strict=True))
    return ", ".join(f"{count} {name}" for name, count in counts.items())
