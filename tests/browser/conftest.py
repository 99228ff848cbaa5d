"""Real servers and a real Chromium. Every test fails on a console error or a request elsewhere.

The programs are those of `cargo build --workspace --all-features --bins --examples`.
"""

import json
import os
import re
import shutil
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

BUILT = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target")) / "debug"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=20_000)


def wait_for(what, look):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


class Program:
    """A process that prints the address of its page."""

    def __init__(self, folder, command, environment):
        self.folder, self.command, self.environment = folder, command, environment
        self.start()

    def start(self):
        log = self.folder / "log"
        with log.open("w") as out:
            environment = {**os.environ, **self.environment}
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=environment, stdout=out, stderr=out
            )

        def address():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"(http://[\d.:]+)\S*/pipeline-admin", log.read_text())

        self.page, self.origin = wait_for("the address", address).group(0, 1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, path, body=None):
        token = self.environment.get("WEIRLINE_ADMIN_TOKEN")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"{self.origin}/v1/pipelines/news/{path}"
        request = urllib.request.Request(url, body and body.encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def send(self, *documents, pending=0):
        lines = (it if isinstance(it, str) else json.dumps(it) for it in documents)
        self.call("documents", "\n".join(lines))
        wait_for("the documents", lambda: self.call("stats")["pending"] == pending)

    def output(self):
        return [json.loads(line) for line in (self.folder / "out.jsonl").read_text().splitlines()]


@pytest.fixture
def start(tmp_path):
    programs = []

    def start(command, **environment):
        programs.append(Program(tmp_path, [BUILT / command[0], *command[1:]], environment))
        return programs[-1]

    yield start
    for program in programs:
        program.kill()


@pytest.fixture
def serve(start, tmp_path):
    """Serves the pipeline `news`, which delivers to out.jsonl and any further outputs."""

    def serve(stages, outputs="", **environment):
        text = f"name: news\nstages:\n{stages}outputs:\n  - out.jsonl\n{outputs}"
        (tmp_path / "news.yaml").write_text(text)
        return start(["weirline", "serve", "news.yaml", "--listen", "0"], **environment)

    return serve


@pytest.fixture(scope="session")
def browser():
    chromium = os.environ.get("WEIRLINE_CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or name it in WEIRLINE_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, start):
    """It asks for `start` so that it is closed before the programs are killed."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page = context.new_page()
    page.errors, page.origins = [], set()
    page.on("console", lambda it: it.type == "error" and page.errors.append(it.text))
    page.on("pageerror", lambda error: page.errors.append(error.stack))
    page.on("request", lambda it: page.origins.add(it.url.split("/")[2]))
    yield page
    context.close()
    assert page.errors == []
    assert len(page.origins) == 1
