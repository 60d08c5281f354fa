"""Times `sayso scan`, with its peak memory, as the calls and the policy grow tenfold. Usage: scaling.py SAYSO"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EVALS = Path(__file__).resolve().parent.parent / "evals"


def scan(policies: list[Path], calls: list[str], threads: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calls").write_text("\n".join(calls), encoding="utf-8")
        command = [os.path.abspath(sys.argv[1]), "scan", "calls", *(f"--policy={policy}" for policy in policies)]
        settings = {"HOME": folder, "RAYON_NUM_THREADS": str(threads)}
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"scan failed with status {status}")
    size = sum(policy.stat().st_size for policy in policies)
    return (
        f"policy {size / 1000:4.1f} kB, {len(calls):4} calls, {threads} threads: "
        f"{time.perf_counter() - start:5.2f} s, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    )


def main() -> None:
    lines = [line for file in sorted(EVALS.glob("*/cases.jsonl")) for line in file.read_text("utf-8").splitlines()]
    calls = list({json.dumps({key: json.loads(line)[key] for key in ("tool", "arguments")}): 0 for line in lines})
    calls = calls[: len(calls) // 10 * 10]
    by_size = sorted(EVALS.glob("blind-*/policies/*.md"), key=lambda policy: policy.stat().st_size)
    ten = by_size[len(by_size) // 2 :][:10]
    for policies, own, threads in [
        (ten[:1], calls[:1], 2),
        (ten[:1], calls[::10], 2),
        (ten[:1], calls, 2),
        (ten[:1], calls, 1),
        (ten, calls[::10], 2),
    ]:
        print(scan(policies, own, threads), flush=True)


if __name__ == "__main__":
    main()
