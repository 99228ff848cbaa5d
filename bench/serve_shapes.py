#!/usr/bin/env python3
"""Times each interface of `weirline serve` on documents of other shapes than the articles.

    serve_shapes.py WEIRLINE_BINARY WORKER_BINARY [SHAPE...]

The HTTP API and a worker are timed by serve.py, on about 20 MB. Hydra's protocol feeds, claims and
marks one document a request, beside plain SQLite with a synced commit for each of the three. The
admin page's slowest view of a document is timed beside its request for stats.
"""

import http.client
import json
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from served import ARTICLES, Server, wait_for
from shaped import SHAPES, write

binary, worker, *chosen = sys.argv[1:]


def plain(folder: Path, lines: list[bytes]) -> float:
    db = sqlite3.connect(folder / "plain.db", isolation_level=None)
    db.executescript("pragma journal_mode=wal; pragma synchronous=full; create table d(body, mark)")
    start = time.perf_counter()
    for line in lines:
        row = db.execute("insert into d values(?, 0)", (line,)).lastrowid
        for mark in (1, 2):
            db.execute("update d set mark = ? where rowid = ? returning body", (mark, row)).fetchall()
    took = time.perf_counter() - start
    db.close()
    return took


def hydra(folder: Path, lines: list[bytes]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    pool = ARTICLES + "  - pool: { workers: { last: {} } }\n"
    with Server(binary, folder, pool, "--hydra-listen", address) as server:
        connection = http.client.HTTPConnection(address, timeout=120)

        def call(path: str, body: bytes) -> bytes:
            connection.request("POST", path, body)
            reply = connection.getresponse()
            text = reply.read()
            return text if reply.status == 200 else sys.exit(f"{path}: {reply.status} {text!r}")

        start = time.perf_counter()
        for line in lines:
            call("/writeDocument?stage=feeder&norelease=0&partial=0", b'{"contents":%s}' % line)
            claimed = call("/getDocument?stage=last", b"{}")
            lease = claimed.partition(b'"_id":')[2][:200].partition(b",")[0]
            call("/processedDocument?stage=last", b'{"_id":%s,"contents":{}}' % lease)
        wait_for("delivery", lambda: server.stats()["delivered"] == len(lines), 0.001)
        return time.perf_counter() - start


def page(folder: Path, line: bytes) -> str:
    def median_ms(path: str) -> float:
        times = []
        for _ in range(9):
            start = time.perf_counter()
            server.call(path)
            times.append(time.perf_counter() - start)
        return statistics.median(times) * 1000

    with Server(binary, folder, ARTICLES) as server:
        document = json.loads(line)
        for own in ({"id": "ok"}, {"id": "dead", "published": "soon"}):
            server.call("documents", json.dumps(document | own, ensure_ascii=False).encode())
        wait_for("their fates", lambda: server.stats()["pending"] == 0)
        (letter,) = server.call("dead/search", b"{}")["letters"]
        views = ["recent", "history?id=ok", "source?id=ok&field=host", f"dead/{letter['sequence']}"]
        took, view = max((median_ms(view), view) for view in views)
        return f"{took:.1f} ms for {view}, and {median_ms('stats'):.1f} ms for stats"


for shape in chosen or SHAPES:
    with tempfile.TemporaryDirectory() as name:
        source, pool_folder, page_folder = (Path(name, it) for it in ("in.jsonl", "pool", "page"))
        pool_folder.mkdir()
        page_folder.mkdir()
        write(source, shape, count=50_000, size=20_000_000)
        print(shape, flush=True)
        script = Path(__file__).with_name("serve.py")
        subprocess.run([sys.executable, str(script), binary, str(source), worker], check=True)
        lines = [it for it in source.read_bytes().splitlines() if b'"xx"' not in it[:20]][:300]
        ours, theirs = hydra(pool_folder, lines), plain(pool_folder, lines)
        print(f"hydra: {len(lines) / ours:,.0f} documents a second, {theirs / ours:.2f}x")
        print(f"page: {page(page_folder, lines[0])}", flush=True)
