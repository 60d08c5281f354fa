"""BERT over packed sequences, which spends nothing on padding. `crates/sayso-encoder` is its twin."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 384
HEADS = 12
POSITIONS = 256
START, END, UNKNOWN = 101, 102, 100
BASE = "sentence-transformers/all-MiniLM-L6-v2"


def quantised(weight: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Integers in `-levels..levels`, and the scale of each row."""
    scale = weight.abs().amax(dim=1).clamp(min=1e-8) / levels
    return (weight / scale[:, None]).round().to(torch.int8), scale


@cache
def pretrained(base: str) -> dict[str, Tensor]:
    return load_file(hf_hub_download(base, "model.safetensors"))


def half_precision() -> AbstractContextManager[Any]:
    return torch.autocast(
        "cpu", torch.bfloat16, enabled=torch.is_grad_enabled() and torch.cpu._is_avx512_bf16_supported()
    )


class Vocabulary:
    """Word pieces and their frozen vectors, as those are after a round trip through the weights file."""

    def __init__(self, pieces: list[str], vectors: Tensor) -> None:
        self.pieces = pieces
        self.levels, self.scale = quantised(vectors, 127)
        self.vectors = self.levels.float() * self.scale[:, None]
        self.tokenizer = Tokenizer(models.WordPiece({piece: row for row, piece in enumerate(pieces)}))
        self.tokenizer.normalizer = normalizers.BertNormalizer()
        self.tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)


@cache
def vocabulary() -> Vocabulary:
    pieces = Path(hf_hub_download(BASE, "vocab.txt")).read_text(encoding="utf-8").removesuffix("\n").split("\n")
    return Vocabulary(pieces, pretrained(BASE)["embeddings.word_embeddings.weight"])


@dataclass
class Batch:
    """Sequences laid end to end."""

    tokens: Tensor
    positions: Tensor
    lengths: Tensor
    # Each sequence's rows, padded to the longest, and which of them are real.
    rows: Tensor
    mask: Tensor

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> "Batch":
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        places = torch.arange(int(lengths.max()))
        mask = places < lengths[:, None]
        rows = ((lengths.cumsum(0) - lengths)[:, None] + places) * mask
        flat = torch.tensor([token for sequence in sequences for token in sequence])
        return cls(flat, places.expand_as(mask)[mask], lengths, rows, mask)

    def attention_mask(self) -> list[tuple[int, int, Tensor]]:
        """Runs of whole sequences, each with a mask that keeps a token to its own."""
        owners = torch.repeat_interleave(torch.arange(len(self.lengths)), self.lengths)
        runs, start = [], 0
        for end in self.lengths.cumsum(0).tolist():
            if end - start >= 64 or end == len(owners):
                runs.append((start, end, owners[start:end, None] == owners[start:end]))
                start = end
        return runs


class Block(nn.Module):
    """A transformer layer, but for its attention."""

    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mix_norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)

    @classmethod
    def pretrained(cls, source: dict[str, Tensor], suffix: str = "") -> list[Self]:
        names = {
            "attend": [f"attention.self.{part}{suffix}" for part in ("query", "key", "value")],
            "mix": ["attention.output.dense"],
            "mix_norm": ["attention.output.LayerNorm"],
            "widen": ["intermediate.dense"],
            "narrow": ["output.dense"],
            "norm": ["output.LayerNorm"],
        }
        layers = [cls() for name in source if name.endswith("intermediate.dense.bias")]
        for index, layer in enumerate(layers):
            layer.load_state_dict(
                {
                    f"{name}.{kind}": torch.cat([source[f"encoder.layer.{index}.{part}.{kind}"] for part in parts])
                    for name, parts in names.items()
                    for kind in ("weight", "bias")
                }
            )
        return layers

    def finish(self, states: Tensor, attended: Tensor) -> Tensor:
        states = self.mix_norm(states + self.mix(attended))
        return self.norm(states + self.narrow(functional.gelu(self.widen(states))))


class Layer(Block):
    def forward(self, states: Tensor, runs: list[tuple[int, int, Tensor]]) -> Tensor:
        projected = self.attend(states).float().view(-1, 3, HEADS, WIDTH // HEADS)
        attended = []
        with torch.autocast("cpu", enabled=False):
            for run, (_, _, mask) in zip(projected.split([end - start for start, end, _ in runs]), runs, strict=True):
                query, key, value = run.permute(1, 2, 0, 3)[:, None].unbind()
                attended.append(functional.scaled_dot_product_attention(query, key, value, mask)[0].transpose(0, 1))
        return self.finish(states, torch.cat(attended).flatten(1))


class Encoder(nn.Module):
    """The pretrained base, with its word vectors frozen."""

    def __init__(self) -> None:
        super().__init__()
        source = pretrained(BASE)
        first_part = source["embeddings.token_type_embeddings.weight"][0]
        self.positions = nn.Parameter(source["embeddings.position_embeddings.weight"][:POSITIONS] + first_part)
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.norm.load_state_dict({kind: source[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")})
        self.layers = nn.ModuleList(Layer.pretrained(source))

    def forward(self, batch: Batch) -> Tensor:
        states = self.norm(vocabulary().vectors[batch.tokens] + self.positions[batch.positions])
        states = functional.dropout(states, 0.1, self.training)
        runs = batch.attention_mask()
        with half_precision():
            for layer in self.layers:
                states = layer(states, runs)
        return states.float()
