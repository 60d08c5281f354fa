"""Makes the judge's weights from the corpus. Run it again after an interruption, and it goes on."""

import argparse
import random
from pathlib import Path

import torch

import bert
import checker
import deberta
import export
import lessons
import marks
import reader
import scenes
from fit import Plan
from prepare import ROOT

JUDGE = ROOT / "crates" / "sayso-judge"


def train_reader(all_scenes: list[scenes.Scene], seed: int, work: Path) -> None:
    units = marks.load()
    acts = [wording for scene in all_scenes for wordings in scene.acts.values() for wording in wordings]
    model = reader.train(units, acts, Plan(3, 24, 2e-4, 1e-3, seed, work / "reader.pt"))
    export.write_model(model, JUDGE / "weights/reader.safetensors")
    sample = random.Random(seed).sample([unit for unit in units if unit.is_held_out], 20)
    export.write_reader_scores(model, sample, JUDGE / "tests/reader-scores.jsonl")
    print("reader, held out:", reader.report(model, units), flush=True)


def train_matcher(all_scenes: list[scenes.Scene], seed: int, work: Path, with_checker: bool) -> None:
    matcher = lessons.train(all_scenes, Plan(3, 2, 2e-4, 1e-3, seed, work / "matcher.pt"))
    print("matcher, held out:", lessons.calibrate(matcher, all_scenes), flush=True)
    export.write_model(matcher, JUDGE / "weights/matcher.safetensors")
    if not with_checker:
        return

    first = checker.mine(all_scenes, matcher, seed, work / "mined.pt", with_harms=False)
    torch.manual_seed(seed)
    model = checker.Checker()
    checker.train(model, first, Plan(2, 20, 1.5e-4, 5e-4, seed, work / "checker.pt"))
    # The matcher never sees the drills, so on them the checker meets the errors that it makes on new text.
    drills = scenes.load("drills")
    second = checker.mine(drills + all_scenes[::5], matcher, seed, work / "mined-drills.pt", with_harms=True)
    checker.train(model, second, Plan(1, 20, 1e-4, 2e-4, seed, work / "drilled.pt"))
    print("checker, held out:", checker.calibrate(model, matcher, all_scenes + drills), flush=True)
    export.write_model(model, JUDGE / "weights/checker.safetensors")
    rng = random.Random(seed)
    pairs = [
        (rng.choice(scene.acts[act]), call.views()[-1])
        for scene in all_scenes
        if scene.is_held_out
        for call in scene.calls
        for act in sorted(scene.acts)
        if act in call.labels or rng.random() < 0.1
    ]
    export.write_matcher_scores(matcher, model, rng.sample(pairs, 60), JUDGE / "tests/matcher-scores.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["reader", "matcher", "checker"], help="the checker needs the matcher too")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--checkpoints", type=Path, default=ROOT / "training" / "work")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    all_scenes = scenes.load("scenes", "acts")
    export.write_vocabulary(bert.vocabulary(), JUDGE / "weights/minilm-words.safetensors")
    export.write_vocabulary(deberta.vocabulary(), JUDGE / "weights/deberta-words.safetensors")
    if options.only in (None, "reader"):
        train_reader(all_scenes, options.seed, options.checkpoints)
    if options.only != "reader":
        train_matcher(all_scenes, options.seed, options.checkpoints, with_checker=options.only != "matcher")


if __name__ == "__main__":
    main()
