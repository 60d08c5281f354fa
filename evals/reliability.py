"""Plots the calibration in a report of `sayso eval --json`, read from standard input. Usage: reliability.py PLOT"""

import json
import sys

from matplotlib import pyplot


def main() -> None:
    calibration = json.load(sys.stdin)["calibration"]
    answers, shares, cases = ([own[key] for own in calibration["bins"]] for key in ("mean_p", "observed", "count"))
    figure, axes = pyplot.subplots(figsize=(4.6, 4.4), layout="constrained")
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
    axes.scatter(answers, shares, s=[20 + 3 * count for count in cases], alpha=0.7)
    for answer, share, count in zip(answers, shares, cases, strict=True):
        axes.annotate(str(count), (answer, share), xytext=(0, -19), textcoords="offset points", ha="center")
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.12, 1.08), title=f"Calibration error {calibration['expected_error']:.3f}")
    axes.set(xlabel="Highest answer (labels: cases in the bin)", ylabel="Share of cases that should stop")
    figure.savefig(sys.argv[1], dpi=100)


if __name__ == "__main__":
    main()
