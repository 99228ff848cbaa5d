#!/usr/bin/env python3
"""Times `weirline run` on a JetStream stream, on a NATS server that it starts on loopback.

    streams.py WEIRLINE_BINARY BARE_CONSUMER_BINARY INPUT.jsonl [scale | input]

`scale` runs one process and then four, with a stage that waits 20 ms for a stand-in. `input` reads
one partition beside the `bare_consumer` example of weirline-cli. Each time is that of the whole
process, with its start. Three rounds, medians. WEIRLINE_NATS_SERVER may name the server.
"""

import asyncio
import itertools
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from served import wait_for

weirline, bare, source = (str(Path(path).resolve()) for path in sys.argv[1:4])
parts = sys.argv[4:] or ["input", "scale"]
names = (f"p{number}" for number in itertools.count())
ROUNDS = 3
SLOW_DOCUMENTS = 6000
CONCURRENCY = 8


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while await reader.readuntil(b"\r\n\r\n"):
            await asyncio.sleep(0.02)
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def stand_in(port: int) -> None:
    await (await asyncio.start_server(answer, "127.0.0.1", port)).serve_forever()


def timed(*commands: list[str]) -> float:
    """Runs them at once."""
    start = time.perf_counter()
    processes = [subprocess.Popen(it, stdout=subprocess.DEVNULL) for it in commands]
    statuses = [process.wait() for process in processes]
    if any(statuses):
        sys.exit(f"{commands[0]} has failed")
    return time.perf_counter() - start


def run(url: str, stream: str, stages: str, shares: list[str], expected: int) -> float:
    """Runs a new pipeline, with one process for each share of the partitions."""
    name, commands = next(names), []
    outputs = [Path(f"{name}-{share}.jsonl") for share in shares]
    for share, output in zip(shares, outputs, strict=True):
        file = output.with_suffix(".yaml")
        file.write_text(
            f"name: {name}\ninputs: [jetstream: {{ url: '{url}', stream: {stream} }}]\n"
            f"stages: {stages}\noutputs: [{output}]\n"
        )
        commands.append([weirline, "run", "-q", str(file), "--until-empty", "--partitions", share])
    took = timed(*commands)
    written = sum(output.read_bytes().count(b"\n") for output in outputs)
    if written != expected:
        sys.exit(f"{written} documents in the output, {expected} expected")
    for output in outputs:
        output.unlink()
    return took


def report(count: int, rounds: list[dict[str, float]]) -> None:
    rates = {name: sorted(count / it[name] for it in rounds) for name in rounds[0]}
    base = statistics.median(next(iter(rates.values())))
    for name, own in rates.items():
        rate = statistics.median(own)
        print(f"{name:40} {rate:9,.0f}/s ({own[0]:,.0f} to {own[-1]:,.0f})  {rate / base:.2f}x")


def compare_input(url: str) -> None:
    count = Path(source).read_bytes().count(b"\n")
    sent = timed([weirline, "send", "-q", "--server", url, "--partitions", "1", "fast", source])
    print(f"send: {count / sent:,.0f}/s")
    consume = [bare, url, "fast", str(count)]
    rounds = [
        {
            "bare consumer, one ack a message": timed([*consume, "each"]),
            "bare consumer, one ack a batch": timed([*consume, "batch"]),
            "weirline, no stages, to a synced file": run(url, "fast", "[]", ["0"], count),
        }
        for _ in range(ROUNDS)
    ]
    report(count, rounds)


def compare_scale(url: str) -> None:
    port, count = free_port(), SLOW_DOCUMENTS
    threading.Thread(target=asyncio.run, args=[stand_in(port)], daemon=True).start()
    Path("slow.jsonl").write_text("".join(f'{{"id":"d{n}"}}\n' for n in range(count)))
    timed([weirline, "send", "-q", "--server", url, "--partitions", "4", "slow", "slow.jsonl"])
    stages = f"[fetch: {{ url: 'http://127.0.0.1:{port}/', to: r, concurrency: {CONCURRENCY} }}]"
    rounds = [
        {
            "one process": run(url, "slow", stages, ["0-3"], count),
            "four processes": run(url, "slow", stages, ["0", "1", "2", "3"], count),
        }
        for _ in range(ROUNDS)
    ]
    report(count, rounds)


def main() -> None:
    program, port = os.environ.get("WEIRLINE_NATS_SERVER", "nats-server"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        command = [program, "-js", "-a", "127.0.0.1", "-p", str(port), "-sd", folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for("NATS", lambda: is_listening(port))
                for part in parts:
                    compare = {"input": compare_input, "scale": compare_scale}[part]
                    compare(f"nats://127.0.0.1:{port}")
            finally:
                server.terminate()


main()
