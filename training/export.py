"""Writes the weights that the binary holds, and the scores that its tests must reproduce."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from bert import Vocabulary, quantised
from checker import Checker
from marks import Unit, Word
from matcher import Matcher
from reader import Reader

# Seven bits: see `Quantised` in crates/sayso-encoder.
LAYER_LEVELS = 63


def write_vocabulary(vocabulary: Vocabulary, path: Path) -> None:
    pieces = torch.tensor(list("\n".join(vocabulary.pieces).encode()), dtype=torch.uint8)
    save_file({"vocabulary": pieces, "words.weight": vocabulary.levels, "words.scale": vocabulary.scale}, path)


def write_model(model: nn.Module, path: Path) -> None:
    """Also rounds the model's own weights, so that from here on it scores as the binary will."""
    tensors = dict(model.state_dict())
    for name, weight in model.state_dict().items():
        if name.startswith("encoder.layers.") and weight.dim() == 2:
            levels, scale = quantised(weight, LAYER_LEVELS)
            tensors[name], tensors[name.removesuffix("weight") + "scale"] = levels, scale
            weight.copy_(levels * scale[:, None])
    save_file(tensors, path)


@torch.no_grad()
def write_reader_scores(model: Reader, units: list[Unit], path: Path) -> None:
    def texts(words: list[Word]) -> list[str]:
        return [word.text for word in words]

    with path.open("w", encoding="utf-8") as file:
        for unit in units:
            best = model([unit])[0].softmax(1).max(1)
            scores = {"roles": best.indices.tolist(), "scores": [round(score, 3) for score in best.values.tolist()]}
            print(json.dumps({"context": texts(unit.context), "words": texts(unit.words), **scores}), file=file)


@torch.no_grad()
def write_matcher_scores(matcher: Matcher, checker: Checker, pairs: list[tuple[str, str]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for rule, view in pairs:
            logits, risks = matcher(matcher.encode([rule, view]), 1, 1)
            blended = checker.blend(torch.cat([logits[0], checker([(view, [rule])])]))
            scores = [round(score, 4) for score in torch.cat([logits[0], risks[0], blended]).sigmoid().tolist()]
            print(json.dumps({"rule": rule, "view": view, "scores": scores}), file=file)
