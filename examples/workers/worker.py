#!/usr/bin/env python3
"""A Weirline worker that counts the words of a field: worker.py PIPELINE WORKER [--last]

In a pool, --last lets the documents that it is done with go on.
The server is WEIRLINE_SERVER, or else on this machine, and any token is WEIRLINE_TOKEN.
For a stage of your own, change DEFAULTS and `process`.
"""

import functools
import http.client
import json
import logging
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

Object = dict[str, Any]

DEFAULTS: Object = {"from": "body", "to": "words"}
POLL_MS = 1000  # A stop waits for the poll, as to drop it could strand a document.
TIMEOUT_S = 600  # A lease is extended no longer, so a stuck call loses its document.
GRACE_S = 5  # How long a stop waits for a server that is away.

log = logging.getLogger("worker")
stopping = threading.Event()


def process(document: Object, parameters: Object) -> Object:
    """Gives the answer. It holds only the edits, so all other fields keep their bytes."""
    source = parameters["from"]
    value: Any = document
    for key in source.split("."):
        if not isinstance(value, dict) or key not in value:
            return {"verdict": "done"}
        value = value[key]
    if not isinstance(value, str):
        raise Lasting(f"`{source}` is not text")
    edit = {"field": parameters["to"], "value": len(value.split())}
    return {"verdict": "done", "edits": [edit], "reads": [source]}


class Lasting(Exception):
    """A failure that another attempt would only repeat."""


class Refused(Exception):
    """The server has refused a request, and would do so again."""


class Stopped(Exception):
    """The worker was stopped while the server was away."""


@dataclass(frozen=True)
class Number:
    """A JSON number as it was spelled, since a float would round it."""

    text: str


def encode(value: Any) -> str:
    if isinstance(value, Number):
        return value.text
    if isinstance(value, dict):
        members = (f"{json.dumps(str(k))}:{encode(v)}" for k, v in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(encode, value)) + "]"
    return json.dumps(value, allow_nan=False)


class Worker:
    def __init__(self, pipeline: str, name: str, is_last: bool) -> None:
        self.is_last = is_last
        address = os.environ.get("WEIRLINE_SERVER") or "127.0.0.1:7340"
        self.url = urlsplit(address if "://" in address else f"http://{address}")
        names = f"{quote(pipeline, safe='')}/workers/{quote(name, safe='')}"
        self.path = f"{self.url.path.rstrip('/')}/v1/pipelines/{names}"
        self.headers = {"Content-Type": "application/json"}
        if token := os.environ.get("WEIRLINE_TOKEN", "").strip():
            if not token.isprintable():
                raise Refused("the token has a control character; copy it again")
            self.headers["Authorization"] = f"Bearer {token}"
        self.parameters = functools.lru_cache(maxsize=4)(self.load_parameters)

    def exchange(self, path: str, body: str | None) -> tuple[int, str, bytes]:
        """One request: its status, any Retry-After and its body."""
        secure = self.url.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        connection = kind(self.url.netloc, timeout=60)
        try:
            method = "GET" if body is None else "POST"
            connection.request(method, self.path + path, body, self.headers)
            reply = connection.getresponse()
            return reply.status, reply.getheader("Retry-After", ""), reply.read()
        finally:
            connection.close()

    def request(self, path: str, body: str | None = None, grace: float = 0) -> Any:
        """Tries until the server replies, or for `grace` seconds after a stop."""
        pause = 0.05
        while grace >= 0:
            try:
                status, asked, text = self.exchange(path, body)
            except (OSError, http.client.HTTPException) as error:
                log.warning("cannot reach the server: %s; trying again", error)
                asked = ""
            else:
                if status == 200:
                    return json.loads(text, parse_int=Number, parse_float=Number)
                if status not in (408, 429, 502, 503, 504):
                    raise Refused(f"status {status}: {text.decode(errors='replace')}")
                log.warning("the server answered %s; trying again", status)
            pause = min(pause * 2, 3)
            if stopping.wait(max(pause, int(asked) if asked.isdecimal() else 0)):
                time.sleep(min(grace, 0.5))
                grace -= 0.5
        raise Stopped

    def load_parameters(self, version: str | None) -> Object:
        query = "" if version is None else f"?version={version}"
        given = self.request(f"/parameters{query}")["parameters"]
        for key, value in given.items():
            if key not in DEFAULTS:
                raise Lasting(f"`parameters.{key}` is unknown; use {list(DEFAULTS)}")
            if type(value) is not type(DEFAULTS[key]):
                raise Lasting(f"`parameters.{key}` must be like {DEFAULTS[key]!r}")
        return {**DEFAULTS, **given}

    def answer(self, answer: str) -> list[Object]:
        """Gives the refusal, if there is one."""
        reply = self.request("/answers", f'{{"answers":[{answer}]}}', GRACE_S)
        return list(reply["refused"])

    def extend(self, leased: Object, finished: threading.Event) -> None:
        extension = encode({"lease": leased["lease"], "verdict": "extend"})
        deadline = time.monotonic() + TIMEOUT_S
        try:
            while not finished.wait(int(leased["lease_ms"].text) / 3000):
                if time.monotonic() > deadline or self.answer(extension):
                    return
        except (Refused, Stopped) as error:
            log.warning("cannot extend a lease: %r", error)

    def handle(self, leased: Object) -> None:
        def failure(cause: str, lasting: bool) -> str:
            failed = {"verdict": "fail", "cause": cause, "lasting": lasting}
            return encode({"lease": leased["lease"], **failed})

        finished = threading.Event()
        extender = threading.Thread(target=self.extend, args=(leased, finished))
        extender.start()
        try:
            parameters = self.parameters(leased["version"].text)
            result = process(leased["document"], parameters)
            if self.is_last and result["verdict"] == "done":
                result["verdict"] = "processed"
            answer = encode({"lease": leased["lease"], **result})
        except Stopped:
            answer = encode({"lease": leased["lease"], "verdict": "release"})
        except Exception as error:  # noqa: BLE001 (no document may end the worker)
            answer = failure(str(error) or repr(error), isinstance(error, Lasting))
        finally:
            finished.set()
            extender.join()
        for refusal in self.answer(answer):
            log.warning("an answer was refused: %s", refusal["cause"])
            if not refusal["late"]:
                self.answer(failure(refusal["cause"], lasting=True))

    def run(self) -> None:
        self.parameters(None)  # A mistake in them shows at the start.
        # One at a time, so that a document that kills the process takes no other along.
        claim = encode({"most": 1, "wait_ms": POLL_MS})
        while not stopping.is_set():
            for leased in self.request("/claim", claim)["documents"]:
                self.handle(leased)


def main() -> int:
    if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["--last"]):
        print("usage: worker.py PIPELINE WORKER [--last]", file=sys.stderr)
        return 2
    logging.basicConfig(format="%(levelname)s %(message)s")
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, as the handler may have interrupted the holder of the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    try:
        Worker(sys.argv[1], sys.argv[2], is_last=len(sys.argv) > 3).run()
    except Stopped:
        pass
    except (Lasting, Refused) as error:
        log.error("%s", error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
