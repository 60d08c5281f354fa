"""BERT over packed sequences, which spends nothing on padding. `crates/sayso-encoder` is its twin."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 384
HEADS = 12
POSITIONS = 256
START, END, UNKNOWN = 101, 102, 100
SIX_LAYERS = "sentence-transformers/all-MiniLM-L6-v2"
TWELVE_LAYERS = "sentence-transformers/all-MiniLM-L12-v2"


def quantised(weight: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Integers in `-levels..levels`, and the scale of each row."""
    scale = weight.abs().amax(dim=1).clamp(min=1e-8) / levels
    return (weight / scale[:, None]).round().to(torch.int8), scale


@cache
def pretrained(base: str) -> dict[str, Tensor]:
    return load_file(hf_hub_download(base, "model.safetensors"))


@cache
def tokenizer() -> Tokenizer:
    loaded = Tokenizer.from_file(hf_hub_download(SIX_LAYERS, "tokenizer.json"))
    loaded.no_padding()
    loaded.no_truncation()
    return loaded


@cache
def tokens(text: str) -> tuple[int, ...]:
    return tuple(tokenizer().encode(text, add_special_tokens=False).ids)


@cache
def word_vectors(base: str) -> Tensor:
    """The frozen word vectors, as they are after a round trip through the weights file."""
    levels, scale = quantised(pretrained(base)["embeddings.word_embeddings.weight"], 127)
    return levels.float() * scale[:, None]


@dataclass
class Batch:
    """Sequences laid end to end."""

    tokens: Tensor
    positions: Tensor
    parts: Tensor
    lengths: Tensor
    # Each sequence's rows, padded to the longest, and which of them are real.
    rows: Tensor
    mask: Tensor

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]], second_parts: Sequence[int] | None = None) -> "Batch":
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        places = torch.arange(int(lengths.max()))
        mask = places < lengths[:, None]
        rows = ((lengths.cumsum(0) - lengths)[:, None] + places) * mask
        parts = places >= (lengths if second_parts is None else torch.tensor(second_parts))[:, None]
        flat = torch.tensor([token for sequence in sequences for token in sequence])
        return cls(flat, places.expand_as(mask)[mask], parts[mask].long(), lengths, rows, mask)

    def attention_mask(self) -> list[tuple[int, int, Tensor]]:
        """Runs of whole sequences, each with a mask that keeps a token to its own."""
        owners = torch.repeat_interleave(torch.arange(len(self.lengths)), self.lengths)
        runs, start = [], 0
        for end in self.lengths.cumsum(0).tolist():
            if end - start >= 64 or end == len(owners):
                runs.append((start, end, owners[start:end, None] == owners[start:end]))
                start = end
        return runs


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mix_norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)

    def forward(self, states: Tensor, runs: list[tuple[int, int, Tensor]]) -> Tensor:
        projected = self.attend(states).float().view(-1, 3, HEADS, WIDTH // HEADS)
        attended = []
        with torch.autocast("cpu", enabled=False):
            for run, (_, _, mask) in zip(projected.split([end - start for start, end, _ in runs]), runs, strict=True):
                query, key, value = run.permute(1, 2, 0, 3)[:, None].unbind()
                attended.append(functional.scaled_dot_product_attention(query, key, value, mask)[0].transpose(0, 1))
        states = self.mix_norm(states + self.mix(torch.cat(attended).flatten(1)))
        return self.norm(states + self.narrow(functional.gelu(self.widen(states))))


class Encoder(nn.Module):
    """A pretrained MiniLM, with the word vectors of `words` frozen."""

    def __init__(self, base: str, words: str = SIX_LAYERS) -> None:
        super().__init__()
        source = pretrained(base)
        self.words = word_vectors(words)
        self.positions = nn.Parameter(source["embeddings.position_embeddings.weight"][:POSITIONS].clone())
        self.parts = nn.Parameter(source["embeddings.token_type_embeddings.weight"].clone())
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.norm.load_state_dict({kind: source[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")})
        self.layers = nn.ModuleList(Layer() for name in source if name.endswith("intermediate.dense.bias"))
        names = {
            "attend": ["attention.self.query", "attention.self.key", "attention.self.value"],
            "mix": ["attention.output.dense"],
            "mix_norm": ["attention.output.LayerNorm"],
            "widen": ["intermediate.dense"],
            "narrow": ["output.dense"],
            "norm": ["output.LayerNorm"],
        }
        for index, layer in enumerate(self.layers):
            layer.load_state_dict(
                {
                    f"{name}.{kind}": torch.cat([source[f"encoder.layer.{index}.{part}.{kind}"] for part in parts])
                    for name, parts in names.items()
                    for kind in ("weight", "bias")
                }
            )

    def forward(self, batch: Batch) -> Tensor:
        states = self.norm(self.words[batch.tokens] + self.positions[batch.positions] + self.parts[batch.parts])
        states = functional.dropout(states, 0.1, self.training)
        runs = batch.attention_mask()
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training and torch.cpu._is_avx512_bf16_supported()):
            for layer in self.layers:
                states = layer(states, runs)
        return states.float()
