"""The training loop: seeded step by step, so that a run that is cut off goes on to the same end."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

Item = TypeVar("Item")
SECONDS_BETWEEN_SAVES = 120


@dataclass(frozen=True)
class Plan:
    epochs: float
    batch: int
    rate: float
    head_rate: float
    seed: int
    checkpoint: Path


def fit(
    model: nn.Module, items: Sequence[Item], loss_of: Callable[[list[Item], random.Random], Tensor], plan: Plan
) -> None:
    body = [value for name, value in model.named_parameters() if name.startswith("encoder.")]
    head = [value for name, value in model.named_parameters() if not name.startswith("encoder.")]
    optimizer = torch.optim.AdamW([{"params": body}, {"params": head}], weight_decay=0.01, fused=True)
    per_epoch = len(items) // plan.batch
    steps, first_step = int(per_epoch * plan.epochs), 0
    if plan.checkpoint.exists():
        saved = torch.load(plan.checkpoint)
        if saved["steps"] != steps:
            raise SystemExit(f"{plan.checkpoint} is from another corpus or plan: delete it to start again")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first_step = saved["step"]

    model.train()
    saved_at, losses = time.monotonic(), []
    for step in range(first_step, steps):
        epoch, place = divmod(step, per_epoch)
        order = random.Random(f"{plan.seed} epoch {epoch}").sample(range(len(items)), len(items))
        chosen = [items[index] for index in order[place * plan.batch : (place + 1) * plan.batch]]
        share = min((step + 1) / (0.06 * steps), (steps - step) / (0.94 * steps))
        for group, rate in zip(optimizer.param_groups, (plan.rate, plan.head_rate), strict=True):
            group["lr"] = rate * share
        torch.manual_seed(plan.seed * 1_000_003 + step)
        loss = loss_of(chosen, random.Random(f"{plan.seed} step {step}"))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        losses.append(loss.item())
        if step + 1 == steps or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
            partial = plan.checkpoint.with_suffix(".partial")
            partial.parent.mkdir(parents=True, exist_ok=True)
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save({**state, "step": step + 1, "steps": steps}, partial)
            partial.replace(plan.checkpoint)
            print(f"step {step + 1} of {steps}: loss {sum(losses) / len(losses):.4f}", flush=True)
            saved_at, losses = time.monotonic(), []
    model.eval()
