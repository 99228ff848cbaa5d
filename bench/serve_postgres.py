#!/usr/bin/env python3
"""Times `weirline serve` on PostgreSQL, from first POST to last delivery.

    serve_postgres.py URL WEIRLINE_BINARY rate INPUT.jsonl WORKER_BINARY
    serve_postgres.py URL WEIRLINE_BINARY scale

URL is a superuser's, on this machine, as `.ci/postgres start` prints it. Each job gets a database of
its own. Needs psycopg.

`rate` runs the articles job on one server, without and with the `worker` example of weirline-client,
beside plain inserts of the same lines, 500 a commit. Three rounds, medians. A fourth samples the
store's write lock, which would disturb the others.

`scale` runs a stage that waits 20 ms, 16 documents at a time, on one server and on four.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import psycopg
from served import ARTICLES, REMOTE, Server, wait_for

url, binary, mode, *arguments = sys.argv[1:]
admin = psycopg.connect(url, autocommit=True)
NAME = f"weirline_bench_{os.getpid()}"
DATABASE = f"{url.rpartition('/')[0]}/{NAME}"

# Encloses the part of a job that counts.
Meter = Callable[[], AbstractContextManager[None]]
Job = Callable[[Path, Meter], None]


def ask(sql: str) -> int:
    return int(admin.execute(sql).fetchall()[0][0])


def stat(process: int | str) -> list[str]:
    """Linux's account of a process, from its state on. Nothing if it has gone."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def database_seconds() -> float:
    """The CPU time of all its processes, with those that have ended."""
    parent = stat(ask("SELECT pg_backend_pid()"))[1]
    children = [row[0] for row in admin.execute("SELECT pid FROM pg_stat_activity")]
    ticks = sum(
        int(it) for process in [parent, *children] for it in stat(process)[11:15]
    )
    return ticks / os.sysconf("SC_CLK_TCK")


def run(job: Job, samples_lock: bool = False) -> tuple[float, float, float]:
    """Gives its seconds, those of the database's CPU, and those for which the lock was held."""
    done, samples, figures = threading.Event(), [], []

    def sample() -> None:
        while samples_lock and not done.wait(0.002):
            samples.append(
                ask(
                    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"
                )
            )

    @contextmanager
    def meter() -> Iterator[None]:
        sampler = threading.Thread(target=sample, daemon=True)
        cpu, start = database_seconds(), time.perf_counter()
        sampler.start()
        yield
        took = time.perf_counter() - start
        done.set()
        sampler.join()
        figures.append(
            (took, database_seconds() - cpu, took * statistics.fmean(samples or [0]))
        )

    admin.execute(f"CREATE DATABASE {NAME}")
    try:
        admin.execute("CHECKPOINT")
        with tempfile.TemporaryDirectory() as folder:
            job(Path(folder), meter)
    finally:
        admin.execute(f"DROP DATABASE {NAME} WITH (FORCE)")
    return figures[0]


def carry(servers: list[Server], bodies: list[bytes], meter: Meter) -> None:
    def post(at: int) -> None:
        servers[at % len(servers)].call("documents", bodies[at])

    with meter(), ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(len(bodies))))
        wait_for("delivery", lambda: servers[0].stats()["pending"] == 0)


def expect(count: int, text: bytes, files: list[Path]) -> None:
    found = sum(file.read_bytes().count(text) for file in files)
    if found != count:
        sys.exit(f"{found} times {text!r} in the output, {count} expected")


def rate(source: str, worker: str) -> None:
    lines = Path(source).read_bytes().splitlines(keepends=True)
    batches = [lines[at : at + 500] for at in range(0, len(lines), 500)]
    bodies = [b"".join(batch) for batch in batches]
    kept = sum(json.loads(line)["lang"] != "xx" for line in lines)

    def insert(_: Path, meter: Meter) -> None:
        # A raw cursor does not parse the statement again for each batch.
        with psycopg.connect(DATABASE, autocommit=True, sslmode="disable") as db:
            db.execute("CREATE TABLE d (body bytea)")
            cursor = psycopg.RawCursor(db)
            values = {
                size: ",".join(f"(${at + 1})" for at in range(size))
                for size in {len(batch) for batch in batches}
            }
            with meter():
                for batch in batches:
                    cursor.execute(
                        f"INSERT INTO d VALUES {values[len(batch)]}",
                        batch,
                        prepare=True,
                    )

    def copy(_: Path, meter: Meter) -> None:
        with psycopg.connect(DATABASE, autocommit=True, sslmode="disable") as db:
            db.execute("CREATE TABLE d (body bytea)")
            with meter():
                for batch in batches:
                    with db.cursor().copy("COPY d FROM STDIN (FORMAT binary)") as rows:
                        for line in batch:
                            rows.write_row((line,))

    def local(folder: Path, meter: Meter) -> None:
        with Server(binary, folder, ARTICLES, "--data", DATABASE) as server:
            carry([server], bodies, meter)
        expect(kept, b"\n", [server.out])

    def remote(folder: Path, meter: Meter) -> None:
        with Server(binary, folder, ARTICLES + REMOTE, "--data", DATABASE) as server:
            environment = {**os.environ, "WEIRLINE_SERVER": f"http://{server.address}"}
            command = [worker, "articles", "words"]
            with subprocess.Popen(
                command, env=environment, stderr=subprocess.DEVNULL
            ) as working:
                try:
                    carry([server], bodies, meter)
                finally:
                    working.kill()
        expect(kept, b'"words":', [server.out])

    jobs: list[Job] = [insert, copy, local, remote]
    rounds = [[run(job) for job in jobs] for _ in range(3)]
    baseline, each = statistics.median(it[0][0] for it in rounds), 1e6 / len(lines)
    for job, runs in zip(jobs, zip(*rounds, strict=True), strict=True):
        times, cpu = (
            sorted(it[0] for it in runs),
            statistics.median(it[1] for it in runs),
        )
        slowest, median, fastest = (f"{len(lines) / it:,.0f}" for it in reversed(times))
        print(
            f"{job.__name__}: {median} documents a second ({slowest} to {fastest}),",
            f"{baseline / times[1]:.2f}x; database CPU {cpu * each:.1f} µs a document",
        )
    for job in jobs[2:]:
        took, _, locked = run(job, samples_lock=True)
        print(
            f"{job.__name__}: lock held {locked / took:.0%}, {locked * each:.1f} µs a document"
        )


class Slow(asyncio.Protocol):
    """Answers each request after 20 ms."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport, self.unread = transport, b""

    def data_received(self, data: bytes) -> None:
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for _ in requests:
            reply = b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 2\r\n\r\nok"
            asyncio.get_running_loop().call_later(0.02, self.transport.write, reply)


def scale() -> None:
    loop = asyncio.new_event_loop()
    port = (
        loop.run_until_complete(loop.create_server(Slow, "127.0.0.1", 0))
        .sockets[0]
        .getsockname()[1]
    )
    threading.Thread(target=loop.run_forever, daemon=True).start()
    fetch = f"{{ url: 'http://127.0.0.1:{port}/', to: reply, concurrency: 16 }}"
    text, count = f"name: articles\nstages: [fetch: {fetch}]\n", 16_000
    bodies = [
        b"".join(b'{"id":"%d"}\n' % it for it in range(at, at + 100))
        for at in range(0, count, 100)
    ]

    def on(size: int) -> float:
        def job(folder: Path, meter: Meter) -> None:
            files, servers = [folder / f"{at}.jsonl" for at in range(size)], []
            with ExitStack() as running:
                # All have one pipeline file, and each its own output.
                for file in files:
                    os.environ["OUT"] = str(file)
                    server = Server(
                        binary, folder, text, "--data", DATABASE, out="'${OUT}'"
                    )
                    servers.append(running.enter_context(server))
                carry(servers, bodies, meter)
            expect(count, b'"reply":"ok"', files)

        return count / run(job)[0]

    one, four = on(1), on(4)
    print(
        f"one server: {one:,.0f} documents a second; four: {four:,.0f}, {four / one:.2f}x"
    )


modes: dict[str, Callable[..., None]] = {"rate": rate, "scale": scale}
modes[mode](*arguments)
