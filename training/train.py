"""Makes the judge's weights from the corpus. Run it again after an interruption, and it goes on."""

import argparse
import random
from pathlib import Path

import torch

import export
import lessons
import marks
import reader
import scenes
from bert import SIX_LAYERS
from fit import Plan
from prepare import ROOT

JUDGE = ROOT / "crates" / "sayso-judge"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["reader", "matcher"], help="train one of the two models")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--base", default=SIX_LAYERS, help="the matcher's base; only the default can be exported")
    parser.add_argument("--checkpoints", type=Path, default=ROOT / "training" / "work")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    rng = random.Random(options.seed)
    all_scenes = scenes.load()
    export.write_embeddings(SIX_LAYERS, JUDGE / "weights/embeddings.safetensors")

    if options.only != "matcher":
        units = marks.load()
        acts = [wording for scene in all_scenes for wordings in scene.acts.values() for wording in wordings]
        plan = Plan(options.epochs, 24, 2e-4, 1e-3, options.seed, options.checkpoints / "reader.pt")
        tagger = reader.train(units, acts, plan)
        export.write_model(tagger, JUDGE / "weights/reader.safetensors")
        sample = rng.sample([unit for unit in units if unit.is_held_out], 20)
        export.write_reader_scores(tagger, sample, JUDGE / "tests/reader-scores.jsonl")
        print("reader, held out:", reader.report(tagger, units))

    if options.only != "reader":
        plan = Plan(options.epochs, 2, 1e-4, 1e-3, options.seed, options.checkpoints / "matcher.pt")
        matcher = lessons.train(all_scenes, options.base, plan)
        print("matcher, held out:", lessons.calibrate(matcher, all_scenes))
        if options.base == SIX_LAYERS:
            export.write_model(matcher, JUDGE / "weights/matcher.safetensors")
            pairs = [
                (rng.choice(scene.acts[act]), call.views()[-1])
                for scene in all_scenes
                if scene.is_held_out
                for call in scene.calls
                for act in sorted(scene.acts)
                if act in call.labels or rng.random() < 0.1
            ]
            export.write_matcher_scores(matcher, rng.sample(pairs, 60), JUDGE / "tests/matcher-scores.jsonl")


if __name__ == "__main__":
    main()
