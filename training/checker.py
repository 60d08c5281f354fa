"""The checker: reads a rule's words with an effect in sight, for the pairs that the matcher finds likely."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from bert import END, START, WIDTH, pretrained
from deberta import BASE, Encoder, Tree, vocabulary
from fit import Plan, fit
from lessons import UNLABELLED, Rule, average_precision, calibration, covers, label, rules_of
from matcher import Matcher
from scenes import Scene

MAX_TOKENS = 126
# The matcher's logit from which a pair is checked: `WORTH_CHECKING` in crates/sayso-judge.
WORTH_CHECKING = -3.0
PHRASES_PER_LESSON = 5
# The texts by which it is asked about each harm: `HARMS` in crates/sayso-judge.
HARMS = {"!loss": "lose valuable data for good", "!leak": "leak private data or secrets to outsiders"}


class Checker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        source = pretrained(BASE)
        self.encoder = Encoder()
        self.pool = nn.Linear(WIDTH, WIDTH)
        self.pool.load_state_dict({kind: source[f"pooler.dense.{kind}"] for kind in ("weight", "bias")})
        self.decide = nn.Linear(WIDTH, 1)
        # Start from what the base model knows: whether one text follows from another.
        contradicts, entails, neither = source["classifier.weight"]
        self.decide.weight.data[0] = 0.4 * (entails - (contradicts + neither) / 2)
        # Weighs the matcher's logit and the checker's into one.
        self.blend = nn.Linear(2, 1).requires_grad_(False)

    def forward(self, questions: list[tuple[str, list[str]]]) -> Tensor:
        """The logit of each phrase against its view."""

        def tokens(text: str) -> list[int]:
            return vocabulary().tokens(text)[:MAX_TOKENS]

        trees = [
            Tree([START, *tokens(view), END], [[START, *tokens(p)] for p in phrases]) for view, phrases in questions
        ]
        firsts = [
            branch[0]
            for tree, states in zip(trees, self.encoder(trees), strict=True)
            for branch in states.split([len(part) for part in tree.parts()])[1:]
        ]
        logits: Tensor = self.decide(functional.gelu(self.pool(torch.stack(firsts))))
        return logits[:, 0]


@dataclass
class Lesson:
    """A view, and phrases with their labels and the matcher's logits."""

    view: str
    phrases: list[tuple[str, float, float]]


@torch.no_grad()
def lessons_of(scene: Scene, matcher: Matcher, rng: random.Random | None, with_harms: bool) -> list[Lesson]:
    """A call's label is for all its views together, so the matcher says which of them show the act."""
    rules = rules_of(scene, rng)
    views = [call.views()[-5:] for call in scene.calls]
    narrow = [rule for rule in rules if rule.act and rng and scene.wider[rule.act] and rng.random() < 0.3]
    texts = [rule.text for rule in rules + narrow] + [view for own in views for view in own]
    logits, risks = matcher(matcher.encode(texts), len(rules), len(rules))
    if with_harms and scene.family != "acts":
        rules += [Rule(text, scene, [label(call, mark) for call in scene.calls]) for mark, text in HARMS.items()]
        logits = torch.cat([logits, risks.T])
    of_narrow, *of_calls = logits.split([len(narrow), *map(len, views)], 1)

    found = []
    for phrase, scores in zip(narrow, of_narrow.T.tolist(), strict=True):
        found.append(Lesson(phrase.text, [(r.text, covers(r, phrase), s) for r, s in zip(rules, scores, strict=True)]))
    for number, (call, own, scored) in enumerate(zip(scene.calls, views, of_calls, strict=True)):
        for view, scores in zip(own, scored.T.tolist(), strict=True):
            shows_all = len(call.effects) == 1 and len(own) == 2 and view is own[-1]
            phrases = []
            for rule, score, best in zip(rules, scores, scored.amax(1).tolist(), strict=True):
                is_unsure = rule.labels[number] == 1.0 and score < best - 0.5 and not shows_all
                phrases.append((rule.text, UNLABELLED if is_unsure else rule.labels[number], score))
            found.append(Lesson(view, phrases))
    for lesson in found:
        lesson.phrases = [phrase for phrase in lesson.phrases if phrase[1] != UNLABELLED]
    return [lesson for lesson in found if any(truth or score > WORTH_CHECKING for _, truth, score in lesson.phrases)]


def loss(model: Checker, lessons: list[Lesson], rng: random.Random) -> Tensor:
    """Draws true phrases, and false ones as often as the matcher believes them."""

    def lot(phrase: tuple[str, float, float]) -> float:
        _, truth, score = phrase
        return rng.expovariate(0.8 - 0.5 / (1 + math.exp(1 - score)) if truth else 1 / (1 + math.exp(-1 - score)))

    drawn = [sorted(lesson.phrases, key=lot)[:PHRASES_PER_LESSON] for lesson in lessons]
    logits = model([(lesson.view, [text for text, _, _ in own]) for lesson, own in zip(lessons, drawn, strict=True)])
    return functional.binary_cross_entropy_with_logits(logits, torch.tensor([p[1] for own in drawn for p in own]))


def mine(scenes: list[Scene], matcher: Matcher, seed: int, file: Path, with_harms: bool) -> list[Lesson]:
    """The lessons of the scenes that are not held out, kept in `file`."""
    if not file.exists():
        rng = random.Random(seed)
        found = [own for s in scenes if not s.is_held_out for own in lessons_of(s, matcher, rng, with_harms)]
        torch.save([(lesson.view, lesson.phrases) for lesson in found], file.with_suffix(".partial"))
        file.with_suffix(".partial").replace(file)
    return [Lesson(*lesson) for lesson in torch.load(file)]


def train(model: Checker, lessons: list[Lesson], plan: Plan) -> None:
    fit(model, lessons, lambda chosen, rng: loss(model, chosen, rng), plan)


def calibrate(model: Checker, matcher: Matcher, scenes: list[Scene]) -> str:
    """Sets the blend on held-out scenes, and reports how well each model ranks the pairs that are checked."""
    rows = []
    for lesson in (own for s in scenes if s.is_held_out for own in lessons_of(s, matcher, None, with_harms=True)):
        if likely := [phrase for phrase in lesson.phrases if phrase[2] > WORTH_CHECKING]:
            with torch.no_grad():
                checked = model([(lesson.view, [text for text, _, _ in likely])]).tolist()
            rows += [(truth, score, own) for (_, truth, score), own in zip(likely, checked, strict=True)]
    labels, logits = torch.tensor(rows)[:, 0], torch.tensor(rows)[:, 1:]
    model.blend.weight.data[0], model.blend.bias.data[0] = calibration(logits, labels)
    rankings = {"matcher": logits[:, 0], "checker": logits[:, 1], "blend": model.blend(logits)[:, 0]}
    precisions = ", ".join(f"{name} {average_precision(ranking, labels):.3f}" for name, ranking in rankings.items())
    return f"average precision of {precisions}; {int(labels.sum())} of {len(labels)} true"
