#!/usr/bin/env python3
"""Times `articles.yaml` into a bulk API, beside writing a file and opensearch-py's parallel_bulk.

    deliver.py WEIRLINE_BINARY INPUT.jsonl [OPENSEARCH_URL]

The bulk API is accept_all.rs. Takes turns, five rounds, and compares medians. Weirline is timed as
a whole process, the peer without its start-up. Every timed run must deliver the right number of
documents, and one more run of each client is compared with the reference, document by document.

With the URL of a real OpenSearch that has no login, it also compares Weirline's CPU time with the
server's, in an index of its own that it removes. Exits 1 on a wrong result or a missed goal.
Needs rustc and `pip install opensearch-py`.
"""
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
binary, source = sys.argv[1:3]
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)


def ask(url: str, method: str = "GET") -> Any:
    with urllib.request.urlopen(urllib.request.Request(url, method=method)) as reply:
        return json.load(reply)


@contextmanager
def stand_in(*record: Path) -> Iterator[str]:
    with subprocess.Popen([folder / "accept_all", *record], stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def weirline(output: object) -> float:
    pipeline = folder / "articles.yaml"
    pipeline.write_text(f"{(HERE / 'articles.yaml').read_text()}outputs: [{json.dumps(output)}]\n")
    start = time.perf_counter()
    subprocess.run([binary, "run", "-q", pipeline, source], check=True)
    return time.perf_counter() - start


def to_file() -> float:
    target = folder / "out.jsonl"
    target.unlink(missing_ok=True)
    return weirline(str(target))


def to_index(url: str, index: str = "articles") -> float:
    return weirline({"opensearch": {"url": url, "index": index}})


def peer(target: str, name: str = "opensearchpy") -> float:
    return float(subprocess.check_output([sys.executable, HERE / "peers.py", name, source, target]))


def fingerprint(line: bytes) -> tuple[str, int]:
    document = json.loads(line)
    return document["id"], hash(json.dumps(document))


def check_content(name: str, client: Callable[[str], float]) -> None:
    record = folder / "bodies"
    with stand_in(record) as url:
        client(url)
    with record.open("rb") as lines:
        got = [(json.loads(line)["index"]["_id"], fingerprint(next(lines))[1]) for line in lines]
    record.unlink()
    if sorted(got) != expected:
        sys.exit(f"{name} did not deliver what the reference gives")


def counted(client: Callable[[str], float]) -> float:
    with stand_in() as url:
        took = client(url)
        arrived = ask(f"{url}/count")["count"]
    if arrived != len(expected):
        sys.exit(f"{arrived} of {len(expected)} documents arrived")
    return took


def cpu_share(url: str) -> float:
    def cpu() -> tuple[float, float]:
        time.sleep(1.5)  # the server caches its figure for a second
        nodes = ask(f"{url}/_nodes/stats/process")["nodes"].values()
        own = resource.getrusage(resource.RUSAGE_CHILDREN)
        server = sum(node["process"]["cpu"]["total_in_millis"] for node in nodes) / 1000
        return own.ru_utime + own.ru_stime, server

    # The first round warms up the server's JVM, whose compiler would flatter the client.
    for _ in range(2):
        index = f"weirline-bench-{uuid.uuid4().hex}"
        try:
            before = cpu()
            took = to_index(url, index)
            ours, theirs = (now - then for now, then in zip(cpu(), before))
            ask(f"{url}/{index}/_refresh", "POST")
            arrived = ask(f"{url}/{index}/_count")["count"]
        finally:
            ask(f"{url}/{index}?ignore_unavailable=true", "DELETE")
        if arrived != len(expected):
            sys.exit(f"the index holds {arrived} of {len(expected)} documents")
    print(
        f"{ours / theirs:.3f} of OpenSearch's CPU (goal under 0.1); "
        f"weirline {ours:.2f} s, OpenSearch {theirs:.2f} s, in {took:.2f} s"
    )
    return ours / theirs


with scratch:
    subprocess.run(
        ["rustc", "-O", "--edition=2024", HERE / "accept_all.rs", "--out-dir", folder], check=True
    )
    peer(str(folder / "out.jsonl"), "python")
    with (folder / "out.jsonl").open("rb") as reference:
        expected = sorted(map(fingerprint, reference))
    check_content("weirline", to_index)
    check_content("parallel_bulk", peer)

    rounds = [(to_file(), counted(to_index), counted(peer)) for _ in range(5)]
    file, bulk, python = map(statistics.median, zip(*rounds))
    print(
        f"{file / bulk:.2f} of the rate to a file (goal 0.5), "
        f"{python / bulk:.1f}x parallel_bulk (goal 5x); {len(expected)} documents; "
        f"file {file:.2f} s, bulk {bulk:.2f} s, parallel_bulk {python:.2f} s"
    )
    is_met = file / bulk >= 0.5 and python / bulk >= 5
    if len(sys.argv) > 3:
        is_met &= cpu_share(sys.argv[3].rstrip("/")) < 0.1
sys.exit(not is_met)
