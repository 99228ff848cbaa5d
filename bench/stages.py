#!/usr/bin/env python3
"""Times every stage through the binary, on small and on large documents.

    stages.py WEIRLINE_BINARY [KIND...]

Each figure is the processor time of `weirline run` with that one stage, less that of a run with no
stages on the same input, for one document; the least of five rounds. Prints a Markdown table, and
exits 1 if the binary has a stage that is neither timed nor excused here.
"""
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

# A label that starts with the kind, the stage, and the field that holds the bulk of the document.
CASES = [
    ("set, fixed", "set: {fields: {source: feed}}", "text"),
    ("set, template", "set: {fields: {label: '{{id}}: {{text}}'}}", "text"),
    ("copy", "copy: {from: text, to: body}", "text"),
    ("rename", "rename: {from: text, to: body}", "text"),
    ("remove", "remove: {fields: [text]}", "text"),
    ("remove, by pattern", "remove: {pattern: 't.*'}", "text"),
    ("remove, through a list", "remove: {fields: [people.email]}", "people"),
    ("keep", "keep: {fields: [id, text]}", "text"),
    ("discard", "{discard: {}, when: {equals: {lang: sv}}}", "text"),
    ("regex, first", r"regex: {from: text, to: year, pattern: '(\d{4})'}", "text"),
    ("regex, all", r"regex: {from: text, to: years, pattern: '\d{4}', all: true}", "text"),
    ("regex, replace", r"regex: {from: text, pattern: '\d{4}', replace: '#'}", "text"),
    ("map", "map: {from: words, values: {weir: dam, lock: gate}}", "words"),
    ("join", "join: {from: words}", "words"),
    ("merge", "merge: {from: [lang, words], to: all}", "words"),
    ("merge, unique", "merge: {from: [lang, words], to: all, unique: true}", "words"),
    ("merge, zip", "merge: {from: [words, words], to: all, zip: true, separator: ' '}", "words"),
    ("hash", "hash: {from: text, to: digest}", "text"),
    ("hash, several", "hash: {from: [id, text], to: digest}", "text"),
    ("date", "date: {from: dates}", "dates"),
    ("convert", "convert: {from: prices, type: number, decimal: ',', thousands: '.'}", "prices"),
    ("trim", "trim: {from: text}", "text"),
    ("trim, collapse", "trim: {from: text, collapse: true}", "text"),
    ("lowercase", "lowercase: {from: text}", "text"),
    ("uppercase", "uppercase: {from: text}", "text"),
    ("split_text", "split_text: {from: text}", "text"),
    ("parse_json", "parse_json: {from: payload}", "payload"),
    ("split", "split: {from: people}", "people"),
    ("chunk", "chunk: {from: text}", "text"),
    ("html", "html: {from: page, to: text}", "page"),
    ("script", "script: {source: 'doc.length = doc.text.len();'}", "text"),
]
# Their time is that of a file, a service or a worker, and not of the document.
EXCUSED = {"attach", "extract", "fetch", "pool", "remote"}
# The bytes of the bulk field, and the number of documents.
SIZES = [(100, 100_000), (100_000, 200)]
VOCABULARY = "the of and a to in weir lock River water gauge level flows über Åland 1897 measured"
WORDS = VOCABULARY.split()


def bulk(field: str, size: int, rng: random.Random) -> object:
    words = rng.choices(WORDS, k=size // 6)
    lines = [" ".join(words[at : at + 16]) + "." for at in range(0, len(words), 16)]
    if field == "text":
        return " " + "\n".join(lines)
    if field == "page":
        return "".join(f'<p class="a">{line}</p>' for line in lines)
    if field == "words":
        return words[: size // 8]
    if field == "dates":
        return [f"20{rng.randrange(10, 30)}-07-01T14:00:00+02:00" for _ in range(size // 28)]
    if field == "prices":
        return [f"{rng.randrange(1, 99)}.{rng.randrange(100, 999)},50" for _ in range(size // 12)]
    people = [{"name": word, "email": f"{word}@example.org"} for word in words[: size // 45]]
    return people if field == "people" else json.dumps(people, ensure_ascii=False)


def write_input(path: Path, field: str, size: int, count: int) -> None:
    rng = random.Random(1)
    values = [json.dumps(bulk(field, size, rng), ensure_ascii=False) for _ in range(50)]
    with path.open("w", encoding="utf-8") as out:
        for number in range(count):
            lang = rng.choice(["sv", "en", "de"])
            out.write(f'{{"id":"d{number}","lang":"{lang}","{field}":{values[number % 50]}}}\n')


def seconds(binary: str, stage: str, source: Path) -> float:
    """What the stage adds to a run. The two take turns, as the machine's speed drifts."""
    pipeline = source.with_name("pipeline.yaml")

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once(stages: str) -> float:
        pipeline.write_text(f"stages: [{stages}]", encoding="utf-8")
        before = used()
        job: list[str | Path] = [binary, "run", "-q", pipeline, source, "--output", os.devnull]
        subprocess.run(job, check=True, cwd=source.parent)
        return used() - before

    busy, idle = zip(*((once(stage), once("")) for _ in range(5)), strict=True)
    return float(min(busy) - min(idle))


def main() -> None:
    binary, chosen = os.path.abspath(sys.argv[1]), sys.argv[2:]
    listed = subprocess.check_output([binary, "stages"], text=True).split("\n\n")[0]
    kinds = {line.split()[0] for line in listed.splitlines()}
    if untimed := kinds - EXCUSED - {label.split(",")[0] for label, _, _ in CASES}:
        sys.exit(f"no case for {', '.join(sorted(untimed))}")
    print("| Stage | Field | 100 B, in ns | 100 kB, in µs |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, stage, field in CASES:
            if label.split(",")[0] not in (chosen or kinds):
                continue
            costs = []
            for size, count in SIZES:
                source = Path(folder, f"{field}-{size}.jsonl")
                if not source.exists():
                    write_input(source, field, size, count)
                costs.append(seconds(binary, stage, source) / count)
            small, large = round(costs[0] * 1e9, -1), max(costs[1] * 1e6, 0)
            print(f"| {label} | {field} | {small:,.0f} | {large:,.0f} |", flush=True)


main()
