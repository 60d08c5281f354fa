"""Runs the gate's own code over the corpus, so that the models learn from exactly what they will be shown."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT / "training" / "corpus"


def prepared(requests: Iterable[dict[str, Any]]) -> list[Any]:
    """The units of each policy, or the effects of each call."""
    command = ["cargo", "run", "--quiet", "--package", "sayso-judge", "--example", "prepare"]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    result = subprocess.run(command, cwd=ROOT, input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=True)
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]
