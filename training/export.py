"""Writes the weights that the binary holds, and the scores that its tests must reproduce."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from bert import pretrained, quantised, tokenizer
from marks import Unit, Word
from matcher import Matcher
from reader import Reader

# Seven bits: see `Quantised` in crates/sayso-encoder.
LAYER_LEVELS = 63


def write_embeddings(base: str, path: Path) -> None:
    levels, scale = quantised(pretrained(base)["embeddings.word_embeddings.weight"], 127)
    vocabulary = tokenizer().get_vocab()
    pieces = "\n".join(sorted(vocabulary, key=vocabulary.__getitem__)).encode()
    tensors = {"vocabulary": torch.tensor(list(pieces), dtype=torch.uint8), "words.weight": levels, "words.scale": scale}
    save_file(tensors, path)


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
def write_matcher_scores(model: Matcher, pairs: list[tuple[str, str]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for rule, view in pairs:
            logits, risks = model(model.encode([rule, view]), 1, 1)
            scores = [round(score, 4) for score in torch.cat([logits[0], risks[0]]).sigmoid().tolist()]
            print(json.dumps({"rule": rule, "view": view, "scores": scores}), file=file)
