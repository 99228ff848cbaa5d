"""A server in a scratch folder, for the benchmarks of `weirline serve`."""

import http.client
import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

ARTICLES = (Path(__file__).resolve().parent / "articles.yaml").read_text()
REMOTE = "  - { id: words, remote: { from: title, to: words } }\n"


def wait_for(what: str, holds: Callable[[], bool], pause: float = 0.02) -> None:
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline:
        try:
            if holds():
                return
        except OSError:
            pass
        time.sleep(pause)
    sys.exit(f"gave up waiting for {what}")


class Server:
    """Serves the pipeline `articles` with these stages, to out.jsonl unless told otherwise."""

    def __init__(self, binary: str, folder: Path, text: str, *options: str, out: str = "") -> None:
        self.out, self.data, file = folder / "out.jsonl", folder / "data", folder / "articles.yaml"
        file.write_text(f"{text}outputs:\n  - jsonl: {{ path: {out or self.out} }}\n")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        data = [] if "--data" in options else ["--data", str(self.data)]
        self.command = [binary, "serve", str(file), *data, "--listen", self.address, *options]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        wait_for("the server", lambda: self.stats() is not None, 0.001)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, path: str, body: bytes | None = None) -> Any:
        connection = http.client.HTTPConnection(self.address, timeout=120)
        try:
            url = path if path.startswith("/") else f"/v1/pipelines/articles/{path}"
            connection.request("GET" if body is None else "POST", url, body)
            reply = connection.getresponse()
            text = reply.read()
        finally:
            connection.close()
        if reply.status != 200:
            sys.exit(f"{path}: {reply.status} {text!r}")
        return text if path == "/metrics" else json.loads(text)

    def stats(self) -> Any:
        return self.call("stats")

    def status(self, key: str) -> int:
        """A line of Linux's account of the process, in its own unit."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(key))

    def store_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.data.iterdir())
