"""The matcher: says whether a rule's words speak of an effect, and whether an effect loses or leaks data.

Rules and effects are encoded apart, so a rule is encoded once. Each of its tokens then looks at the effect's tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from bert import END, START, WIDTH, Batch, Encoder, vocabulary

NARROW = 64
SHARPNESS = 10.0
MAX_TOKENS = 126


@dataclass
class Encoded:
    tokens: Tensor
    states: Tensor
    batch: Batch


class Matcher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.project = nn.Linear(WIDTH, NARROW)
        self.compare = nn.Linear(3 * NARROW + 2, NARROW)
        self.combine = nn.Linear(5 * NARROW + 1, 2 * NARROW)
        self.decide = nn.Linear(2 * NARROW + 1, 1)
        self.risks = nn.Linear(WIDTH, 2)
        # Start from what the base model knows: texts that lie close together match.
        with torch.no_grad():
            self.decide.weight[0, -1], self.decide.bias[0] = 1.0, -4.0

    def encode(self, texts: Sequence[str]) -> Encoded:
        batch = Batch.of([[START, *vocabulary().tokens(text)[:MAX_TOKENS], END] for text in texts])
        return Encoded(batch.tokens, self.encoder(batch), batch)

    def forward(self, text: Encoded, rules: int, first_effect: int) -> tuple[Tensor, Tensor]:
        """The logits of the first `rules` texts against those from `first_effect` on, and the latter's risks."""
        lengths = text.batch.lengths
        owners = torch.repeat_interleave(torch.arange(len(lengths)), lengths)
        membership = (torch.arange(len(lengths))[:, None] == owners).float()
        means = membership @ text.states / lengths[:, None]
        unit, narrow = functional.normalize(text.states, dim=1), self.project(text.states)
        count = int(lengths[:rules].sum())
        rows, mask = text.batch.rows[first_effect:], text.batch.mask[first_effect:]

        likeness = (unit[rows] @ unit[:count].T).transpose(1, 2).masked_fill(~mask[:, None], -9.0)
        aligned = (likeness * SHARPNESS).softmax(2) @ narrow[rows]
        is_shared = ((text.tokens[rows][:, None] == text.tokens[:count, None]) & mask[:, None]).any(2, keepdim=True)
        own = narrow[:count].expand_as(aligned)
        features = [own, aligned, own * aligned, likeness.amax(2, keepdim=True) * 4, is_shared.float()]
        summed = membership[:rules, :count] @ functional.gelu(self.compare(torch.cat(features, 2)))

        centres = self.project(means)
        rule, effect = torch.broadcast_tensors(centres[None, :rules], centres[first_effect:, None])
        directions = functional.normalize(means, dim=1)
        cosine = (directions[first_effect:] @ directions[:rules].T)[..., None] * SHARPNESS
        pooled = [summed / lengths[:rules, None], summed / 8, rule, effect, rule * effect, cosine]
        hidden = functional.gelu(self.combine(torch.cat(pooled, 2)))
        return self.decide(torch.cat([hidden, cosine], 2))[..., 0].T, self.risks(means[first_effect:])
