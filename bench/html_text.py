#!/usr/bin/env python3
"""Times the `html` stage beside lxml on the pages under a folder, and checks its text.

    html_text.py WEIRLINE_BINARY FOLDER [GOAL]

Both read the pages from JSON Lines and write their text and title as JSON Lines, on all cores.
Takes turns, five rounds, and compares medians. Weirline is timed as a whole process; lxml without
the start-up of its processes. Exits 1 if any text differs in more than white space, or under GOAL
(default 2) times lxml. Needs `pip install lxml orjson`.
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path

import orjson
from lxml import etree  # type: ignore[import-untyped]

PIPELINE = "stages: [html: { from: page, to: page, title: title }]"
UNSEEN = ("script", "style", "title", "template", "noscript", "iframe")
PARSER = etree.HTMLParser(encoding="utf-8", remove_comments=True, collect_ids=False)
LEAST_BYTES = 200_000_000


def convert(part: Path) -> None:
    with part.open("rb") as lines, part.with_suffix(".out").open("wb") as out:
        for line in lines:
            document = orjson.loads(line)
            root = etree.fromstring(document["page"].encode(), PARSER)
            document["title"] = root.findtext("head/title")
            etree.strip_elements(root, *UNSEEN, with_tail=False)
            document["page"] = etree.tostring(root, method="text", encoding="unicode")
            out.write(orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE))


def texts(*files: Path) -> dict[str, list[str]]:
    documents = (orjson.loads(line) for file in files for line in file.read_bytes().splitlines())
    return {
        it["id"]: ["".join((it.get(key) or "").split()) for key in ("page", "title")]
        for it in documents
    }


def main(binary: str, folder: Path, goal: float, work: Path) -> None:
    pages = sorted(folder.rglob("*.html"))
    lines = [orjson.dumps({"id": str(it), "page": it.read_text("utf-8")}) + b"\n" for it in pages]
    lines *= 1 + LEAST_BYTES // sum(map(len, lines))
    source, ours, pipeline = work / "pages.jsonl", work / "text.jsonl", work / "html.yaml"
    source.write_bytes(b"".join(lines))
    pipeline.write_text(PIPELINE)
    cores = len(os.sched_getaffinity(0))
    parts = [work / f"part{n}.jsonl" for n in range(cores * 8)]
    for n, part in enumerate(parts):
        part.write_bytes(b"".join(lines[n :: len(parts)]))

    rounds = []
    with Pool(cores) as pool:
        for _ in range(5):
            for old in [ours, *work.glob("*.out")]:
                old.unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run([binary, "run", pipeline, source, "--output", ours, "-q"], check=True)
            middle = time.perf_counter()
            pool.map(convert, parts, chunksize=1)
            rounds.append((middle - start, time.perf_counter() - middle))

    got, want = texts(ours), texts(*work.glob("*.out"))
    if wrong := [name for name in want if got.get(name) != want[name]]:
        sys.exit(f"the text of {len(wrong)} pages differs, first of {wrong[0]}")
    weirline, lxml = (statistics.median(times) for times in zip(*rounds))
    print(
        f"{lxml / weirline:.2f}x lxml (goal {goal:g}x); weirline {weirline:.2f} s, lxml {lxml:.2f} s;"
        f" {len(pages)} pages agree; {source.stat().st_size / 1e6:.0f} MB on {cores} cores"
    )
    sys.exit(lxml / weirline < goal)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        wanted = float(sys.argv[3]) if len(sys.argv) > 3 else 2.0
        main(sys.argv[1], Path(sys.argv[2]), wanted, Path(scratch))
