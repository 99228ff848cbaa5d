#!/usr/bin/env python3
"""Times `weirline run articles.yaml` beside DuckDB and Polars, and checks its output.

    compare.py WEIRLINE_BINARY INPUT.jsonl [GOAL]

Takes turns, five rounds, and compares medians. Weirline is timed as a whole process; the peers
without their start-up. Exits 1 on a wrong output, or under GOAL (default 2) times the fastest peer.
Needs `pip install duckdb polars` and GNU time (Debian's `time`).
"""
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import zip_longest
from math import inf
from pathlib import Path

HERE = Path(__file__).resolve().parent
# A peer that takes more seconds than this is left out, and its time shown as inf.
PATIENCE = 15
binary, source = sys.argv[1:3]
goal = float(sys.argv[3]) if len(sys.argv) > 3 else 2.0


def peer(name: str, target: Path) -> float:
    target.unlink(missing_ok=True)
    job: list[str | Path] = [sys.executable, HERE / "peers.py", name, source, target]
    return float(subprocess.check_output(job, timeout=None if name == "python" else PATIENCE))


def weirline(target: Path) -> tuple[float, int]:
    target.unlink(missing_ok=True)
    peak = target.with_suffix(".peak")
    job: list[str | Path] = [binary, "run", HERE / "articles.yaml", source, "--output", target]
    start = time.perf_counter()
    subprocess.run(["time", "-f", "%M", "-o", peak, *job], check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int(peak.read_text()) // 1024


with tempfile.TemporaryDirectory() as folder:
    ours, theirs = Path(folder, "ours.jsonl"), Path(folder, "theirs.jsonl")
    seconds: dict[str, list[float]] = {"weirline": [], "duckdb": [], "polars": []}
    peak_mb = 0
    for _ in range(5):
        took, mb = weirline(ours)
        seconds["weirline"].append(took)
        peak_mb = max(peak_mb, mb)
        for name in ("duckdb", "polars"):
            try:
                seconds[name].append(inf if inf in seconds[name] else peer(name, theirs))
            except subprocess.TimeoutExpired:
                seconds[name].append(inf)
    peer("python", theirs)
    with ours.open(encoding="utf-8") as got, theirs.open(encoding="utf-8") as want:
        for number, (a, b) in enumerate(zip_longest(got, want, fillvalue="{}"), 1):
            if list(json.loads(a).items()) != list(json.loads(b).items()):
                sys.exit(f"wrong output at line {number}")

median = {name: statistics.median(runs) for name, runs in seconds.items()}
ratio = min(median["duckdb"], median["polars"]) / median["weirline"]
times = ", ".join(f"{name} {took:.2f} s" for name, took in median.items())
print(f"{ratio:.2f}x the fastest peer (goal {goal:g}x); {times}; peak {peak_mb} MB")
sys.exit(ratio < goal)
