"""DeBERTa, whose attention knows only how far apart two tokens are. `crates/sayso-encoder` is its twin."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional

from bert import END, START, UNKNOWN, WIDTH, Block, Vocabulary, half_precision, pretrained

BASE = "cross-encoder/nli-deberta-v3-xsmall"
HEADS = 6
# Tokens that are farther apart count as this far.
REACH = 47
PIECES = 44_000
FROZEN_LAYERS = 3
GROUPS = 3


@cache
def vocabulary() -> Vocabulary:
    """The commonest of the base's 128,000 pieces, in lower case and spelt as BERT's are, so one tokenizer serves."""
    spellings = json.loads(Path(hf_hub_download(BASE, "tokenizer.json")).read_text(encoding="utf-8"))["model"]["vocab"]
    rows = {piece: row for row, (piece, _) in enumerate(spellings)}
    chosen: dict[str, int] = {}
    for piece, row in rows.items():
        bare = piece.removeprefix("▁").lower()
        if bare.isascii() and bare.isalnum() and (len(chosen) < PIECES or len(bare) == 1):
            chosen.setdefault(bare if piece.startswith("▁") else f"##{bare}", rows.get(piece.lower(), row))
        elif len(bare) == 1 and not bare.isalnum() and bare.isprintable() and not bare.isspace():
            chosen.setdefault(bare, row)
    pieces = list(chosen.items())
    for place, name in ((UNKNOWN, "[UNK]"), (START, "[CLS]"), (END, "[SEP]")):
        pieces.insert(place, (name, rows[name]))
    vectors = pretrained(BASE)["deberta.embeddings.word_embeddings.weight"][[row for _, row in pieces]]
    return Vocabulary([piece for piece, _ in pieces], vectors)


@dataclass
class Tree:
    """A trunk of tokens and its branches. Each branch is read as if it alone followed the trunk, which sees none."""

    trunk: list[int]
    branches: list[list[int]] = field(default_factory=list)

    def parts(self) -> list[list[int]]:
        return [self.trunk, *self.branches]

    def __len__(self) -> int:
        return sum(map(len, self.parts()))


class Group:
    """Trees of like length, padded to attend together."""

    def __init__(self, trees: list[Tree]) -> None:
        lengths = torch.tensor([len(tree) for tree in trees])
        is_real = torch.arange(int(lengths.max())) < lengths[:, None]
        self.size, self.shape = int(lengths.sum()), is_real.shape
        self.padded, self.real = is_real.flatten().cumsum(0) - 1, is_real.flatten().nonzero()[:, 0]
        spots = [
            (number, place + (len(tree.trunk) if number else 0))
            for tree in trees
            for number, part in enumerate(tree.parts())
            for place in range(len(part))
        ]
        parts, places = torch.tensor(spots)[self.padded].unflatten(0, self.shape).unbind(2)
        sees = ((parts[:, None] == 0) | (parts[:, None] == parts[..., None])) & is_real[:, None]
        self.hidden = -1e4 * ~sees
        self.distances = ((places[..., None] - places[:, None]).clamp(-REACH, REACH) + REACH).expand(HEADS, -1, -1, -1)

    def attend(self, projected: Tensor, far_queries: Tensor, far_keys: Tensor) -> Tensor:
        query, key, value = projected.permute(1, 2, 0, 3).index_select(2, self.padded).unbind()

        def by_tree(rows: Tensor) -> Tensor:
            return rows.unflatten(1, self.shape)

        scores = by_tree(query) @ by_tree(key).mT + by_tree(query @ far_keys).gather(3, self.distances)
        scores = scores + by_tree(key @ far_queries).gather(3, self.distances.mT).mT
        shares = torch.add(self.hidden, scores, alpha=(3 * WIDTH / HEADS) ** -0.5).softmax(3)
        return (shares @ by_tree(value)).flatten(1, 2).transpose(0, 1).index_select(0, self.real).flatten(1)


class Layer(Block):
    def forward(self, states: Tensor, distances: Tensor, groups: list[Group]) -> Tensor:
        projected = self.attend(torch.cat([distances, states])).float().view(-1, 3, HEADS, WIDTH // HEADS)
        far, *own = projected.split([len(distances), *(group.size for group in groups)])
        far_queries, far_keys, _ = far.permute(1, 2, 3, 0).unbind()
        with torch.autocast("cpu", enabled=False):
            attended = [group.attend(rows, far_queries, far_keys) for group, rows in zip(groups, own, strict=True)]
        return self.finish(states, torch.cat(attended))


class Encoder(nn.Module):
    """The pretrained base, with its word vectors and lowest layers frozen."""

    distances: Tensor

    def __init__(self) -> None:
        super().__init__()
        source = {name.removeprefix("deberta."): value for name, value in pretrained(BASE).items()}
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12).requires_grad_(False)
        self.norm.load_state_dict({kind: source[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")})
        near = source["encoder.rel_embeddings.weight"][256 - REACH : 257 + REACH]
        scale, shift = source["encoder.LayerNorm.weight"], source["encoder.LayerNorm.bias"]
        self.register_buffer("distances", functional.layer_norm(near, [WIDTH], scale, shift, 1e-7))
        self.layers = nn.ModuleList(Layer.pretrained(source, "_proj"))
        self.layers[:FROZEN_LAYERS].requires_grad_(False)

    def forward(self, trees: list[Tree]) -> list[Tensor]:
        """The states of each tree's tokens."""
        order = sorted(range(len(trees)), key=lambda index: len(trees[index]))
        ordered, size = [trees[index] for index in order], -(-len(trees) // GROUPS)
        groups = [Group(ordered[start : start + size]) for start in range(0, len(trees), size)]
        tokens = [token for tree in ordered for part in tree.parts() for token in part]
        states = self.norm(vocabulary().vectors[tokens])
        with half_precision():
            for layer in self.layers:
                states = layer(states, self.distances, groups)
        found = dict(zip(order, states.float().split([len(tree) for tree in ordered]), strict=True))
        return [found[index] for index in range(len(trees))]
