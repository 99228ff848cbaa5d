#!/usr/bin/env python3
"""Times `weirline serve` on the articles job, from first POST to last delivery, beside plain SQLite.

    serve.py WEIRLINE_BINARY INPUT.jsonl [WORKER_BINARY | --page]

The baseline only inserts the same lines, 500 a commit, with a sync at each commit. With a worker,
the `worker` example of weirline-client, the job is also timed with a remote stage at its end. Three
rounds, medians.

With --page, the baseline is the job with /metrics read once a second, beside the same with what an
open view of the pipeline on the admin page asks each second. Nine rounds.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from served import ARTICLES, REMOTE, Server, wait_for

binary, source, *workers = sys.argv[1:]
lines = Path(source).read_bytes().splitlines(keepends=True)
batches = [lines[at : at + 500] for at in range(0, len(lines), 500)]
bodies = [b"".join(batch) for batch in batches]
kept = sum(json.loads(line)["lang"] != "xx" for line in lines)


def plain(folder: Path) -> float:
    db = sqlite3.connect(folder / "plain.db")
    db.executescript("pragma journal_mode=wal; pragma synchronous=full; create table d(body blob)")
    start = time.perf_counter()
    for batch in batches:
        with db:
            db.executemany("insert into d values(?)", ((line,) for line in batch))
    took = time.perf_counter() - start
    db.close()
    return took


def carry(server: Server) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda body: server.call("documents", body), bodies))
    wait_for("delivery", lambda: server.stats()["pending"] == 0)
    took = time.perf_counter() - start
    written = server.out.read_bytes().count(b"\n")
    if written != kept:
        sys.exit(f"{written} documents in the output, {kept} expected")
    return took


def local(folder: Path) -> float:
    with Server(binary, folder, ARTICLES) as server:
        return carry(server)


def remote(folder: Path) -> float:
    with Server(binary, folder, ARTICLES + REMOTE) as server:
        environment = {**os.environ, "WEIRLINE_SERVER": f"http://{server.address}"}
        command = [workers[0], "articles", "words"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as worker:
            try:
                took = carry(server)
            finally:
                worker.kill()
        if server.out.read_bytes().count(b'"words":') != kept:
            sys.exit("the worker did not edit every document")
        return took


def watched(folder: Path, paths: list[str]) -> float:
    done = threading.Event()

    def watch() -> None:
        # The first turn is early, so that even a short job is under load for one.
        due = time.monotonic() + 0.1
        while not done.wait(due - time.monotonic()):
            due += 1
            for path in paths:
                server.call(path)

    with Server(binary, folder, ARTICLES) as server, ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            return carry(server)
        finally:
            done.set()
            watching.result()


def metrics(folder: Path) -> float:
    return watched(folder, ["/metrics"])


def page(folder: Path) -> float:
    own = [f"/pipeline-admin/api/{route}/articles" for route in ["pipeline", "kpi"]]
    return watched(folder, ["/metrics", "stats", *own, "dead/groups", "recent"])


def rate(job: Callable[[Path], float]) -> float:
    with tempfile.TemporaryDirectory() as name:
        return len(lines) / job(Path(name))


has_page = workers == ["--page"]
jobs = [metrics, page] if has_page else [plain, local, remote][: 2 + len(workers)]
rounds = [[rate(job) for job in jobs] for _ in range(9 if has_page else 3)]
rates = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
for job, own in zip(jobs, rates, strict=True):
    print(f"{job.__name__}: {own:,.0f} documents a second, {own / rates[0]:.2f}x")
