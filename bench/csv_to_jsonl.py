#!/usr/bin/env python3
"""Times CSV to JSON Lines in Weirline, DuckDB and Polars, and checks the output of each.

    csv_to_jsonl.py WEIRLINE_BINARY INPUT.csv [GOAL]

Takes turns, five rounds, and compares medians. All three keep every cell a string. Weirline is timed
as a whole process; the peers without their start-up. Exits 1 on a wrong output, or under GOAL
(default 2) times the fastest peer. Needs `pip install duckdb polars`.
"""
import csv
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import zip_longest
from pathlib import Path

binary, source = sys.argv[1:3]
goal = float(sys.argv[3]) if len(sys.argv) > 3 else 2.0
duckdb, polars = map(importlib.import_module, ("duckdb", "polars"))


def convert(name: str, target: Path) -> None:
    if name == "duckdb":
        rows = f"read_csv('{source}', all_varchar = true)"
        duckdb.sql(f"COPY (FROM {rows}) TO '{target}' (FORMAT json)")
    elif name == "polars":
        polars.scan_csv(source, infer_schema=False).sink_ndjson(target)
    else:
        pipeline = target.with_name("none.yaml")
        subprocess.run([binary, "run", "-q", pipeline, source, "--output", target], check=True)


def check(name: str, target: Path) -> None:
    with open(source, encoding="utf-8", newline="") as rows, target.open(encoding="utf-8") as lines:
        for number, (row, line) in enumerate(zip_longest(csv.DictReader(rows), lines), 1):
            got = list(json.loads(line or "{}").items())
            if name != "weirline":  # the peers write an empty cell as null
                got = [(key, value or "") for key, value in got]
            if row is None or got != list(row.items()):
                sys.exit(f"wrong output of {name} at line {number}")


seconds: dict[str, list[float]] = {"weirline": [], "duckdb": [], "polars": []}
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "none.yaml").write_text("stages: []\n")
    output = Path(folder, "out.jsonl")
    for turn in range(5):
        for program, runs in seconds.items():
            output.unlink(missing_ok=True)
            start = time.perf_counter()
            convert(program, output)
            runs.append(time.perf_counter() - start)
            if turn == 0:
                check(program, output)

median = {name: statistics.median(runs) for name, runs in seconds.items()}
ratio = min(median["duckdb"], median["polars"]) / median["weirline"]
times = ", ".join(f"{name} {took:.3f} s" for name, took in median.items())
print(f"{ratio:.2f}x the fastest peer (goal {goal:g}x); {times}")
sys.exit(ratio < goal)
