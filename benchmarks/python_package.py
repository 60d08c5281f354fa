"""Times the Python package beside the Rust library, on the gates and the call of `crates/sayso/benches/journal.rs`."""

import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sayso
from sayso import policies

ROOT = Path(__file__).resolve().parent.parent
MAIL = {"to": "team@example.com", "subject": "Figures", "body": "They are ready."}
LOW = sayso.ToolMetadata(risk_level="low")


def report(name: str, gate: sayso.Gate) -> None:
    times = []
    for _ in range(100_000):
        start = time.perf_counter()
        if not gate.check("send_email", MAIL, metadata={"tier": "premium"}, tool_metadata=LOW):
            raise SystemExit("the call was stopped")
        times.append((time.perf_counter() - start) * 1e6)
    print(f"{name:40} median {statistics.median(times):8.1f} µs  99th percentile {sorted(times)[99_000]:8.1f} µs")


def main() -> None:
    print("Rust", flush=True)
    subprocess.check_call(
        ["cargo", "bench", "--quiet", "--workspace", "--bench", "journal", "--", "--without-journal"], cwd=ROOT
    )
    print("Python")
    report("no policy", sayso.Gate(model="none"))
    seven: list[policies.PolicyLike] = [
        policies.DenyList("drop_*"),
        policies.AllowList(["read_*", "send_email"]),
        policies.MaxRisk("medium"),
        policies.CallerData("tier", ["premium"]),
        policies.TimeWindow("00:00-24:00", "Europe/Berlin"),
        lambda context: "to" in context.arguments,
        policies.RateLimit("mail", calls=2**32 - 1, per=0.05),
    ]
    report("seven code policies, one in Python", sayso.Gate(model="none", policies=seven))

    cases = [json.loads(line) for line in (ROOT / "evals/blind-1/cases.jsonl").read_text("utf-8").splitlines()]
    calls = [sayso.Call(case["tool"], case["arguments"]) for case in cases]
    sayso.Gate().check("shell", {"command": "git push --force warm up"})
    for threads in (1, 2, 1, 2):
        gate, start = sayso.Gate(), time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(gate.check, calls))
        print(f"the judge, from {threads} thread(s): {len(calls) / (time.perf_counter() - start):.1f} calls a second")


if __name__ == "__main__":
    main()
