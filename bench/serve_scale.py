#!/usr/bin/env python3
"""Measures `weirline serve` when it is idle, far behind, under steady load, and full of dead letters.

serve_scale.py WEIRLINE_BINARY INPUT.jsonl [idle|backlog|steady|letters ...]

It needs Linux.
"""

import http.client
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from served import ARTICLES, REMOTE, Server, wait_for

binary, source, *chosen = sys.argv[1:]
lines = [line for line in Path(source).read_bytes().splitlines(True) if b'"xx"' not in line]


def median_ms(call: Callable[[], object], times: int) -> float:
    def timed() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return 1000 * statistics.median(timed() for _ in range(times))


def send(server: Server, first: int, count: int) -> None:
    """Articles with ids of their own."""
    for start in range(first, first + count, 1000):
        numbers = range(start, start + 1000)
        batch = (lines[n % len(lines)].replace(b'"doc-', b'"%d-' % n, 1) for n in numbers)
        server.call("documents", b"".join(batch))


def idle(folder: Path) -> None:
    with Server(binary, folder, ARTICLES) as server, open(folder / "probe", "wb", 0) as probe:
        connection = http.client.HTTPConnection(server.address)
        waits, syncs = [], []

        def sync() -> None:
            probe.write(lines[0])
            os.fdatasync(probe.fileno())

        for line in lines[:300]:
            syncs.append(median_ms(sync, 1))
            time.sleep(0.01)
            size, start = server.out.stat().st_size, time.perf_counter()
            connection.request("POST", "/v1/pipelines/articles/documents", line)
            connection.getresponse().read()
            while server.out.stat().st_size == size:
                os.sched_yield()  # or a server thread that wakes on this core waits out our turn
            waits.append(1000 * (time.perf_counter() - start))
            time.sleep(0.01)
        wait, one = statistics.median(waits), statistics.median(syncs)
        print(f"POST to output: {wait:.2f} ms; three syncs plus 2 ms: {3 * one + 2:.2f} ms")

        def busy_seconds() -> float:
            threads = Path(f"/proc/{server.process.pid}/task").iterdir()
            return sum(int((it / "schedstat").read_text().split()[0]) for it in threads) / 1e9

        before = busy_seconds()
        time.sleep(8)
        print(f"idle: {(busy_seconds() - before) / 8:.2%} of a core")


def backlog(folder: Path) -> None:
    for kind, stage in [("remote", REMOTE), ("pool", "  - pool: {}\n")]:
        for count in [20_000, 2_000_000]:
            with tempfile.TemporaryDirectory(dir=folder) as name:
                print(f"{count:,} at a {kind} stage: {behind(Path(name), stage, count)}")


def behind(folder: Path, stage: str, count: int) -> str:
    with Server(binary, folder, ARTICLES + stage) as server:
        send(server, 0, count)
        wait_for("the backlog", lambda: server.stats()["unstarted"] == 0)

        def claim(**terms: object) -> Callable[[], object]:
            return lambda: server.call("workers/words/claim", json.dumps(terms).encode())

        def restart() -> None:
            server.kill()
            server.start()

        none = claim(query={"exists": "absent"})
        times = {
            "a new query": median_ms(none, 1),
            "that query again": median_ms(none, 50),
            "a claim of 10": median_ms(claim(most=10), 50),
            "stats": median_ms(server.stats, 50),
            "a look-up": median_ms(lambda: server.call("history?id=0-0"), 5),
        }
        peak = server.status("VmHWM") // 1024
        times["a restart"] = median_ms(restart, 5)
        text = ", ".join(f"{name} {took:.2f} ms" for name, took in times.items())
        return f"{text}; peak {peak} MiB; store {server.store_bytes() >> 20} MiB"


def steady(folder: Path) -> None:
    with Server(binary, folder, ARTICLES, out="/dev/null") as server:
        sizes = []
        for first in range(0, 2_000_000, 50_000):
            send(server, first, 50_000)
            wait_for("delivery", lambda: server.stats()["pending"] == 0)
            sizes.append(server.store_bytes() >> 20)
        print(f"the store after each 250,000 documents, in MiB: {sizes[4::5]}")


def letters(folder: Path) -> None:
    with failing(folder / "few", 1000) as few, failing(folder / "many", 1_000_000) as many:
        ratios = []
        for (name, small), large in zip(views(few).items(), views(many).values(), strict=True):
            # In turns, so that a busy moment of the machine falls on both.
            rounds = [(median_ms(small, 10), median_ms(large, 10)) for _ in range(5)]
            short, long = (statistics.median(times) for times in zip(*rounds, strict=True))
            ratios.append(long / short)
            print(f"{name}: {short:.2f} ms with 1,000, {long:.2f} ms with 1,000,000 dead letters")
        print(f"the worst ratio is {max(ratios):.2f}, and may be 3")


def failing(folder: Path, count: int) -> Server:
    """Each request also has ten documents that are delivered, so that its batch is kept."""
    folder.mkdir()
    server = Server(binary, folder, ARTICLES)
    try:
        for start in range(0, count, 1000):
            sent = [b'{"id":"ok-%d"}\n' % n for n in range(start, start + 10)]
            sent += [b'{"id":"%d","published":"soon"}\n' % n for n in range(start, start + 1000)]
            server.call("documents", b"".join(sent))
        wait_for("the dead letters", lambda: server.stats()["dead"] == count)
    except BaseException:
        server.kill()
        raise
    return server


def views(server: Server) -> dict[str, Callable[[], object]]:
    """The requests that the admin page makes."""
    (letter,) = server.call("dead/search", b'{"id":"500"}')["letters"]
    page, sequence = "/pipeline-admin/api", letter["sequence"]
    paths = ["stats", f"{page}/pipeline/articles", f"{page}/kpi", "recent", "versions"]
    paths += ["dead/groups", f"dead/{sequence}", "history?id=500", "history?id=ok-5"]
    paths += [f"source?id=500&sequence={sequence}&field=published", "source?id=ok-5&field=source"]
    searches = [{}, *({key: letter[key]} for key in ["group", "stage", "id"]), {"text": "absent"}]
    calls: dict[str, Callable[[], object]] = {path: partial(server.call, path) for path in paths}
    for body in map(json.dumps, searches):
        calls[f"dead/search {body}"] = partial(server.call, "dead/search", body.encode())
    return calls


for job in [idle, backlog, steady, letters]:
    if job.__name__ in chosen or not chosen:
        with tempfile.TemporaryDirectory() as scratch:
            job(Path(scratch))
