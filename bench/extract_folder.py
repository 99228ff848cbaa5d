#!/usr/bin/env python3
"""Runs a folder through `extract` and `chunk`, checks the counts, and compares with `pdftotext`.

    extract_folder.py WEIRLINE_BINARY FOLDER

Each file must be either rejected or delivered as passages that hold all of its words. A word is a
run of letters and digits, and two texts agree on it as often as the one with fewer has it. Exits 1
if the counts do not add up. Needs `pdftotext` (Debian's `poppler-utils`).
"""
import json
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

binary, folder = sys.argv[1], Path(sys.argv[2])


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text)))


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(it) for it in path.read_bytes().splitlines()] if path.exists() else []


def run(stages: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as work:
        pipeline, out, rejects = (Path(work, it) for it in ("p.yaml", "out.jsonl", "rejects.jsonl"))
        attach = json.dumps({"from": "id", "folder": str(folder)})
        pipeline.write_text(f"stages: [attach: {attach}, {stages}]")
        listing = Path(work, "files.jsonl")
        names = (str(it.relative_to(folder)) for it in files)
        listing.write_text("".join(json.dumps({"id": name}) + "\n" for name in names))
        job: list[str | Path] = [binary, "run", pipeline, listing, "--output", out]
        start = time.perf_counter()
        if subprocess.run([*job, "--rejects", rejects, "-q"], check=False).returncode not in (0, 3):
            sys.exit("the run failed")
        print(f"[{stages}] took {time.perf_counter() - start:.2f} s")
        return lines(out), lines(rejects)


files = [it for it in folder.rglob("*") if it.is_file()]
documents, _ = run("extract: { metadata: meta }")
passages, rejected = run("extract: {}, chunk: { from: text }")
chunked = defaultdict(list)
for passage in passages:
    chunked[passage.get("parent_id", passage["id"])].append(passage["text"])
print(f"{len(files)} files: {len(chunked)} in {len(passages)} passages, {len(rejected)} rejected")
print(dict(Counter(it["meta"]["content_type"] for it in documents)))
if len(chunked) + len(rejected) != len(files) or len(chunked) != len(documents):
    sys.exit("the counts do not add up")

agreed = ours_in_all = theirs_in_all = 0
peer_seconds = 0.0
for document in documents:
    name, ours = document["id"], words(document["text"])
    if lost := ours - words("\n".join(chunked[name])):
        sys.exit(f"the passages of {name} lack {list(lost)[:5]}")
    if document["meta"]["content_type"] == "application/pdf":
        started = time.perf_counter()
        text = subprocess.check_output(["pdftotext", "-q", folder / name, "-"], text=True)
        peer_seconds += time.perf_counter() - started
        theirs = words(text)
        same = (ours & theirs).total()
        print(f"{same / max(theirs.total(), 1):7.2%} of {theirs.total():6} words  {name}")
        agreed += same
        ours_in_all += ours.total()
        theirs_in_all += theirs.total()
if agreed:
    print(
        f"{agreed / theirs_in_all:.2%} of pdftotext's {theirs_in_all} words agree, and"
        f" {agreed / ours_in_all:.2%} of Weirline's; pdftotext took {peer_seconds:.2f} s on one core"
    )
