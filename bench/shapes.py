#!/usr/bin/env python3
"""Times `weirline run` on inputs of other shapes than the articles that it was tuned to.

    shapes.py WEIRLINE_BINARY [SHAPE...]

Each shape is about 50 MB, and goes through the stages of articles.yaml by way of compare.py, which
checks the output. The jobs that no peer has are timed beside a baseline of their own. Exits 1 on a
wrong output, or if a shape is under twice the faster peer.
"""
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shaped import SHAPES, write

HERE = Path(__file__).resolve().parent
binary, *chosen = sys.argv[1:]


def beside(name: str, folder: Path, job: list[str], baseline: list[str], rounds: int) -> None:
    def seconds(command: list[str]) -> float:
        for old in folder.glob("out*"):
            old.unlink()
        start = time.perf_counter()
        ran = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if ran.returncode not in (0, 3):
            sys.exit(ran.stderr.decode())
        return time.perf_counter() - start

    turns = [(seconds(job), seconds(baseline)) for _ in range(rounds)]
    ours, theirs = (statistics.median(it) * 1000 for it in zip(*turns, strict=True))
    print(f"{name}: {ours / theirs:.2f}x the baseline's time; {ours:.1f} ms, {theirs:.1f} ms")


def run(source: str, pipeline: str = str(HERE / "articles.yaml")) -> list[str]:
    return [binary, "run", pipeline, source, "-o", "out.jsonl", "--rejects", "out.rejects.jsonl"]


def ten_documents(folder: Path) -> None:
    write(folder / "in.jsonl", "spaces", count=10)
    beside("ten documents, beside --version", folder, run("in.jsonl"), [binary, "--version"], 101)


def rejects(folder: Path) -> None:
    write(folder / "in.jsonl", "spaces")
    write(folder / "half.jsonl", "spaces", undated=True)
    beside("half rejected, beside none", folder, run("half.jsonl"), run("in.jsonl"), 5)


def stages(folder: Path) -> None:
    write(folder / "in.jsonl", "spaces")
    for count in (10, 100):
        copies = [{"copy": {"from": "title", "to": f"copy{it}"}} for it in range(count)]
        (folder / f"{count}.yaml").write_text(json.dumps({"stages": copies}))
    many, few = run("in.jsonl", "100.yaml"), run("in.jsonl", "10.yaml")
    beside("100 stages, beside 10", folder, many, few, 5)


def files(folder: Path) -> None:
    write(folder / "in.jsonl", "small", count=100_000)
    (folder / "files").mkdir()
    for at, line in enumerate((folder / "in.jsonl").read_bytes().splitlines(keepends=True)):
        (folder / "files" / f"{at}.jsonl").write_bytes(line)
    cat = ["sh", "-c", "find files -type f | sort | xargs cat > out.jsonl"]
    beside("100,000 files, beside cat", folder, run("files/*.jsonl"), cat, 3)


def options(folder: Path) -> None:
    write(folder / "in.jsonl", "spaces")
    for option in ("--lineage", "--log-format json", "-v", "-vv"):
        job = run("in.jsonl") + option.split()
        beside(f"{option}, beside the defaults", folder, job, run("in.jsonl"), 11)


def size(folder: Path) -> None:
    write(folder / "in.jsonl", "spaces", size=200_000_000)
    (folder / "more.jsonl").write_bytes((folder / "in.jsonl").read_bytes() * 10)
    more, less = (["time", "-f%M", f"-o{it}.kB", *run(f"{it}.jsonl")] for it in ("more", "in"))
    beside("2 GB, beside 200 MB", folder, more, less, 3)
    print("peaks in MB:", *(int((folder / it).read_text()) // 1024 for it in ("more.kB", "in.kB")))


JOBS = {job.__name__: job for job in (ten_documents, rejects, stages, files, options, size)}
binary = str(Path(binary).resolve())
missed = False
for name in chosen or [*SHAPES, *JOBS]:
    with tempfile.TemporaryDirectory() as scratch:
        if name in JOBS:
            JOBS[name](Path(scratch))
            continue
        write(Path(scratch, "in.jsonl"), name)
        print(name, end=": ", flush=True)
        compare = [sys.executable, str(HERE / "compare.py"), binary, f"{scratch}/in.jsonl"]
        missed |= subprocess.run(compare, check=False).returncode != 0
sys.exit(missed)
