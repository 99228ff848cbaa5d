"""Tries the limits of docs/limits.md from just below and far above: limits.py BINARY [LIMIT...]

What has no limit is tried at two sizes, of which the second is ten times the first. Times are
processor time. Needs Linux, 4 GiB of memory and 2 GB in the temporary folder.
"""

import contextlib
import gzip
import http.client
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from served import Server

KI, MI = 1 << 10, 1 << 20
CAP_SECONDS, CAP_MIB, QUICK_SECONDS, IDLE_MIB = 60, 4096, 5, 20
BINARY = SERVICE = ""
Part = str | Iterable[str]
Reply = tuple[bool, str]  # whether it was taken, and what was said
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
LINK = f'<Relationships><Relationship Id="r" Type="{RELATIONS}/%s" Target="%s"/></Relationships>'
samples: list[tuple[int, float]] = []  # of the attempt under way: MiB and seconds


@contextlib.contextmanager
def watched(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Samples the peak memory and the time of a process with its children, and kills it at a cap."""

    def watch() -> None:
        end = time.monotonic() + CAP_SECONDS
        while not done.wait(0.002 if len(samples) < 50 else 0.02):
            with contextlib.suppress(OSError, IndexError):
                lists = Path(f"/proc/{process.pid}/task").glob("*/children")
                ids = [process.pid, *(child for it in lists for child in it.read_text().split())]
                texts = [Path(f"/proc/{it}/status").read_text() for it in ids]
                mib = sum(int(it.split("VmHWM:")[1].split()[0]) for it in texts) // KI
                stats = [Path(f"/proc/{it}/stat").read_text().rpartition(")")[2] for it in ids]
                ticks = sum(int(part) for it in stats for part in it.split()[11:13])
                samples.append((mib, ticks / os.sysconf("SC_CLK_TCK")))
            if samples[-1][0] > CAP_MIB or time.monotonic() > end:
                process.kill()

    done, thread = threading.Event(), threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def rep(text: str, count: int) -> Iterator[str]:
    step = MI // len(text) + 1
    return (text * min(step, count - at) for at in range(0, count, step))


def each(pattern: str, count: int, separator: str = ",") -> str:
    return separator.join(pattern.replace("#", str(at)) for at in range(count))


def encoded(*parts: Part) -> Iterator[bytes]:
    return (it.encode() for part in parts for it in ([part] if isinstance(part, str) else part))


def file(name: str, *parts: Part) -> str:
    with gzip.open(name, "wb", 6) if name.endswith(".gz") else open(name, "wb") as out:
        out.writelines(encoded(*parts))
    return name


def doc(*parts: Part) -> str:
    return file("in.jsonl", '{"id":"d","a":', *parts, "}\n")


def text(*parts: Part) -> str:
    return doc('"', *parts, '"')


def wide(fields: int, key: str = "k#") -> str:
    return doc("1,", each(f'"{key}":"v"', fields))


def archive(name: str, parts: dict[str, list[Part]]) -> str:
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for path, content in parts.items():
            with packed.open(path, "w", force_zip64=True) as out:
                out.writelines(encoded(*content))
    return name


def workbook(shared_mib: int) -> str:
    sheets = f'<sheets><sheet name="s" sheetId="1" xmlns:r="{RELATIONS}" r:id="r"/></sheets>'
    rows = '<row><c t="s"><v>0</v></c></row><row><c><v>1</v></c></row>'
    shared = rep(f"<si><t>{'x' * (KI - 16)}</t></si>", shared_mib * KI)
    return archive("in.xlsx", {
        "_rels/.rels": [LINK % ("officeDocument", "xl/workbook.xml")],
        "xl/workbook.xml": [f"<workbook>{sheets}</workbook>"],
        "xl/_rels/workbook.xml.rels": [LINK % ("worksheet", "worksheets/s.xml")],
        "xl/worksheets/s.xml": [f"<worksheet><sheetData>{rows}</sheetData></worksheet>"],
        "xl/sharedStrings.xml": ["<sst>", shared, "</sst>"],
    })


def docx(mib: int) -> str:
    body = rep("<w:p/>".ljust(KI), mib * KI)
    return archive("in.docx", {
        "_rels/.rels": [LINK % ("officeDocument", "word/document.xml")],
        "word/document.xml": ["<w:document><w:p><w:r><w:t>a</w:t></w:r></w:p>", body, "</w:document>"],
    })


def pipeline(stages: str = "", rest: Part = "", name: str = "p.yaml") -> str:
    return file(name, f"stages: [{stages}]\n", rest)


def cli(*arguments: str) -> Reply:
    with open("said", "w+b") as said:
        process = subprocess.Popen([BINARY, *arguments], stdout=said, stderr=said)
        with watched(process):
            status = process.wait()
        said.seek(0)
        return status == 0, f"status {status}: {said.read(16 * MI).decode(errors='replace')}"


def run(source: str, stages: str = "", *options: str, to: str = "out.jsonl") -> Reply:
    return cli("run", pipeline(stages), source, "--output", to, *options)


def check(stages: str = "", rest: Part = "") -> Reply:
    return cli("check", pipeline(stages, rest))


def script(source: str, document: str = "") -> Reply:
    return run(document or doc("1"), f"script: {{source: '{source}'}}")


def select(*page: Part, css: str = "b", pick: str = "first") -> Reply:
    return run(text(*page), f"html: {{from: a, select: [{{css: '{css}', to: b, pick: {pick}}}]}}")


def fetch(path: str) -> Reply:
    return run(doc("1"), f"fetch: {{url: '{SERVICE}/{path}', to: a}}")


def post(path: str, settings: str = "") -> Reply:
    return cli("run", pipeline("", f"outputs: [http: {{url: '{SERVICE}/{path}', {settings}}}]"), doc("1"))


def hydra(*value: Part) -> Reply:
    head = "{stageClass: com.findwise.hydra.stage.SetStaticFieldStage, fieldValueMap: {a: "
    return cli("import-hydra", file("s.json", head, *value, "}}"))


def diff(source: str, stages: str) -> Reply:
    return cli("diff", pipeline(name="old.yaml"), pipeline(stages), source)


def folder(files: int) -> str:
    os.mkdir("files")
    for at in range(files):
        file(f"files/{at}.txt", "a")
    return "files"


class Service(BaseHTTPRequestHandler):
    """Answers /bytes/N with so many bytes, and /hops/N after so many redirects."""

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, kind, count = self.path.split("/")
        self.send_response(302 if kind == "hops" and int(count) else 200)
        self.send_header("Location", f"/hops/{int(count) - 1}")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.writelines(encoded(rep("x", int(count))))

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass


@contextlib.contextmanager
def served(stages: str = "{id: w, remote: {}}", *options: str) -> Iterator[Server]:
    with Server(BINARY, Path.cwd(), f"stages: [{stages}]\n", *options) as server, watched(server.process):
        yield server


def ask(server: Server, path: str, *body: Part, media: str = "application/json") -> Reply:
    with contextlib.closing(http.client.HTTPConnection(server.address)) as connection:
        with contextlib.suppress(ConnectionError):  # a refusal may come before the body is sent
            url = f"/v1/pipelines/articles/{path}"
            connection.request("POST", url, encoded(*body), {"Content-Type": media})
        reply = connection.getresponse()
        said = reply.read().decode()
        return reply.status == 200 and '"refused":[{"line"' not in said, f"{reply.status}: {said}"


def api(path: str, *body: Part, media: str = "application/json") -> Reply:
    with served() as server:
        return ask(server, path, *body, media=media)


def form(files: int) -> Reply:
    part = "--b\r\nContent-Disposition: form-data; name=%s\r\n\r\n{}\r\n"
    parts = [part % "document", each(part % 'f; filename="#"', files, ""), "--b--\r\n"]
    return api("documents", parts, media="multipart/form-data; boundary=b")


def backlog(documents: int) -> Reply:
    with served("{id: w, remote: {}}", "--max-backlog", "1000") as server:
        ask(server, "documents", rep("{}\n", documents))
        return ask(server, "documents", "{}")


def claim(most: int) -> Reply:
    with served() as server:
        ask(server, "documents", rep("{}\n", 3000))
        while server.stats()["stages"][0]["waiting"] < 3000:
            time.sleep(0.02)
        given = len(server.call("workers/w/claim", b'{"most":%d}' % most)["documents"])
        return given == most, f"it gave {given}."


def letters(documents: int) -> Reply:
    with served("script: {source: 'throw doc.a'}") as server:
        word = str.maketrans("0123456789", "ghijklmnop")
        ask(server, "documents", each('{"a":"x#"}', documents, "\n").translate(word))
        while server.stats()["dead"] < documents:
            time.sleep(0.02)
        groups = len(server.call("dead/groups")["groups"])
        return groups == documents, f"{groups} groups"


def connect(server: Server) -> socket.socket:
    return socket.create_connection(("127.0.0.1", int(server.address.split(":")[1])))


def stall(seconds: int) -> Reply:
    with served() as server, connect(server) as line:
        head = "POST /v1/pipelines/articles/documents HTTP/1.1\r\nHost: localhost\r\n"
        line.sendall(f"{head}Content-Length: 2\r\n\r\n{{".encode())
        line.settimeout(seconds)
        with contextlib.suppress(TimeoutError):
            return False, line.recv(KI).decode()
        line.sendall(b"}")
        return b" 200 " in line.recv(KI), ""


def worked(document: str, edits: str) -> Reply:
    with served() as server:
        ask(server, "documents", Path(document).read_text())
        lease = server.call("workers/w/claim", b'{"wait_ms":30000}')["documents"][0]["lease"]
        answer = f'{{"answers":[{{"lease":"{lease}","verdict":"done","edits":[{edits}]}}]}}'
        _, said = ask(server, "workers/w/answers", answer)
        while said == '200: {"refused":[]}' and server.stats()["pending"]:
            time.sleep(0.02)
        return server.stats()["delivered"] == 1, said


def connections(count: int) -> Reply:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with served() as server, contextlib.ExitStack() as stack:
        for at in range(count):
            line = stack.enter_context(connect(server))
            line.settimeout(3)
            line.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            try:
                line.recv(KI)
            except TimeoutError:
                return False, f"one waits after {at}"
        return True, ""


def query(*parts: Part) -> Reply:
    return api("workers/w/claim", '{"query":', *parts, "}")


class Limit(NamedTuple):
    name: str
    below: int
    above: int
    words: str  # of the refusal; without any, it has no limit
    attempt: Callable[[int], Reply]


def unlimited(name: str, size: int, attempt: Callable[[int], Reply]) -> Limit:
    return Limit(name, size, 10 * size, "", attempt)


SET = "set: {fields: {b: 1}}"
FAILS = '{"lease":"none","verdict":"fail"}'
LIMITS = [
    Limit("line", 128 * MI - 17, 400 * MI, "128 MiB", lambda n: run(text(rep("x", n)), SET)),
    Limit("row", 128 * MI - 2, 512 * MI, "128 MiB", lambda n: run(file("in.csv", "a,b\n1,2\n1,", rep("x", n), "\n"))),
    Limit("element", 128 * MI - 8, 512 * MI, "128 MiB", lambda n: run(file("in.json", '[{"a":"', rep("x", n), '"}]'))),
    Limit("cell", 31 * KI, 320 * KI, "32 MiB", lambda n: run(file("in.csv", 'a,b\n1,2\n1,"', rep("x" * 1023 + "\n", n), '"\n'))),
    Limit("columns", 16_384, MI, "16384", lambda n: run(file("in.csv", each("c#", n), "\n", each("#", n)))),
    Limit("columns-out", 16_382, MI, "16384", lambda n: run(wide(n), to="out.csv")),
    Limit("expansion", 127, KI, "500 times", lambda n: run(file("in.jsonl.gz", rep(f'{{"a":"{"x" * MI}"}}\n', n)))),
    Limit("workbook", 1020, 2048, "1 GiB", lambda n: run(workbook(n))),
    Limit("nesting", 255, 10 * MI, "256", lambda n: run(doc(rep("[", n), rep("]", n)), SET)),
    Limit("path", 256, MI, "256", lambda n: run(doc("1"), f"set: {{fields: {{? {each('b', n, '.')} : 1}}}}")),
    Limit("yaml", 16 * MI - 99, 160 * MI, "16 MiB", lambda n: check("", rep("#\n", n // 2))),
    Limit("yaml-nesting", 59, MI, "64", lambda n: check(f"set: {{fields: {{a: {'[' * n}{']' * n}}}}}")),
    Limit("aliases", 990, 100_000, "million", lambda n: check(f"set: {{fields: {{a: &a [{each('1', 999)}], b: [{each('*a', n)}]}}}}")),
    Limit("stages", 1000, 100_000, "1000 stages", lambda n: run(doc("1"), each("set: {fields: {k#: 1}}", n))),
    Limit("splits", 32, 1000, "32 stages", lambda n: check(each("split: {from: k#}", n))),
    Limit("pattern", 200, 100_000, "10 MiB", lambda n: check(f"regex: {{from: a, pattern: '\\w{{{n}}}'}}")),
    Limit("children", 900_000, 9_000_000, "1 GiB", lambda n: run(doc("[", rep("1,", n), "1]"), "split: {from: a}")),
    Limit("exponent", 1000, KI * MI, "1000", lambda n: run(doc(f"1e{n}"), "convert: {from: a, type: integer}")),
    Limit("fetch", 32 * MI, KI * MI, "max_bytes", lambda n: fetch(f"bytes/{n}")),
    Limit("redirects", 10, KI, "10", lambda n: fetch(f"hops/{n}")),
    Limit("script-text", 26, 40, "128 MiB", lambda n: script(f'let s = "x"; for i in 0..{n} {{ s += s }}')),
    Limit("script-items", 1_000_000, KI * MI, "1000000", lambda n: script(f"let a = []; a.pad({n}, 1)")),
    Limit("script-variables", 250, 10_000, "256", lambda n: script(each("let v# = doc.a", n, ";"))),
    Limit("script-calls", 30, MI, "32", lambda n: script(f"fn f(n) {{ if n > 0 {{ f(n - 1) }} }} f({n})")),
    Limit("script-nesting", 20, MI, "64", lambda n: script(f"doc.b = {'(' * n}1{')' * n}")),
    Limit("script-search", 900_000, 10 * MI, "backtracking", lambda n: script('doc.a.regex_find("(?:x(?!y))*")', text(rep("x", n)))),
    Limit("hydra", 4 * MI - KI, 40 * MI, "4 MiB", lambda n: hydra('"', rep("x", n), '"')),
    Limit("hydra-nesting", 46, MI, "48", lambda n: hydra(rep("[", n), rep("]", n))),
    Limit("page-nesting", 1000, MI, "1024", lambda n: select(rep("<div>", n))),
    Limit("matches", 127, 1000, "128 MiB", lambda n: select(rep("<div>", n), rep("x", MI), css="div", pick="all")),
    Limit("selector", 64, 100_000, "64", lambda n: select("<b>", css=":not(" * n + "b" + ")" * n)),
    Limit("attributes", 1024, MI, "1024", lambda n: select("<b ", each("k#=1", n, " "), ">")),
    Limit("attach", 256 * MI, KI * MI, "256 MiB", lambda n: run(text(file("f", rep("x", n))), "attach: {from: a, folder: .}")),
    Limit("extract", 511 * MI, KI * MI, "512 MiB", lambda n: run(file("in.html", "<p>a", rep("<!---->".ljust(KI), n // KI)), "extract: {}")),
    Limit("office", 511, 2048, "512 MiB", lambda n: run(docx(n), "extract: {}")),
    Limit("text", 64 * MI - 8, 500 * MI, "64 MiB", lambda n: run(file("in.txt", rep("x", n)), "extract: {}")),
    Limit("extract-memory", MI, 60 * MI, "100 MiB", lambda n: run(file("in.txt", rep("x", n)), "extract: {max_memory_mib: 100}")),
    Limit("partitions", 1024, MI, "1024", lambda n: check("", f"outputs: [jetstream: {{url: 'nats{SERVICE[4:]}', stream: s, partitions: {n}}}]")),
    Limit("reply", 255 * MI, KI * MI, "256 MiB", lambda n: post(f"bytes/{n}")),
    Limit("in-flight", 255, MI, "255", lambda n: post("bytes/0", f"concurrency: {n}")),
    Limit("body", 255, KI, "256 MiB", lambda n: api("documents", rep(f'{{"a":"{"x" * MI}"}}\n', n))),
    Limit("body-lines", 1_000_000, 80_000_000, "1000000", lambda n: api("documents", rep("{}\n", n))),
    Limit("body-list", 999_999, 80_000_000, "1000000", lambda n: api("documents", "[", rep("{},", n), "{}]")),
    Limit("stall", 18, 25, " 408 ", stall),
    Limit("connections", 4096, 40_960, "after 4096", connections),
    Limit("applied", 16 * MI - 99, 160 * MI, "16 MiB", lambda n: api("check", '{"text":"stages: [] #', rep("x", n), '"}')),
    Limit("backlog", 999, 100_000, "1000", backlog),
    Limit("files", 1000, 100_000, "1000", form),
    Limit("claim", 1000, MI, "gave 1000.", claim),
    Limit("answers", 10_000, 7_000_000, "10000", lambda n: api("workers/w/answers", '{"answers":[', rep(FAILS + ",", n - 1), FAILS, "]}")),
    Limit("lease", 86_400_000, KI * MI, "86400000", lambda n: api("workers/w/claim", f'{{"lease_ms":{n}}}')),
    Limit("query", 63 * KI, 200 * MI, "64 KiB", lambda n: query('{"equals":{"a":"', rep("x", n), '"}}')),
    Limit("query-nesting", 63, 250, "64", lambda n: query(rep('{"not":', n), '{"exists":"a"}', rep("}", n))),
    Limit("groups", 200, 10_000, "201 groups", letters),
    unlimited("documents", 100_000, lambda n: run(file("in.jsonl", rep('{"a":1}\n', n)), SET)),
    unlimited("inputs", 2000, lambda n: cli("run", pipeline(), "--output", "out.jsonl", *(file(f"{at}.jsonl", "{}") for at in range(n)))),
    unlimited("folder", 1000, lambda n: run(folder(n), "extract: {}")),
    unlimited("fields", 20_000, lambda n: run(wide(n), "merge: {pattern: 'k.*', to: b, unique: true}, remove: {pattern: 'k.*'}")),
    unlimited("same-keys", 20_000, lambda n: run(wide(n, "k"), "set: {fields: {k: 1}}")),
    unlimited("same-columns", 1600, lambda n: run(file("in.csv", each("c", n), "\n", each("#", n)))),
    unlimited("lineage", 20_000, lambda n: run(wide(n), "keep: {fields: [id]}", "--lineage=lineage.jsonl")),
    unlimited("trace", 20_000, lambda n: cli("trace", pipeline("keep: {fields: [id]}"), wide(n))),
    unlimited("diff", 20_000, lambda n: diff(wide(n), "keep: {fields: [id]}")),
    unlimited("init", 20_000, lambda n: cli("init", wide(n))),
    unlimited("script-fields", 10_000, lambda n: script("for k in doc.keys() { doc[k] = 1 }", wide(n))),
    unlimited("hash", 20_000, lambda n: run(doc("{", each('"k#":1', n), "}"), "hash: {from: [id, a], to: b}")),
    unlimited("chunk", MI, lambda n: run(text(rep("x", n)), "chunk: {from: a}")),
    unlimited("page", 20_000, lambda n: run(text(each("<div><meta name=k# content=v>", n, "")), "html: {from: a, metadata: b}")),
    unlimited("long-key", 3000, lambda n: query('{"equals":{"', rep("k", n), '":[', rep("1,", n // 2), "1]}}")),
    unlimited("edits", 10_000, lambda n: worked(wide(n), each('{"field":"k#","value":1}', n))),
    unlimited("inner-edits", 5000, lambda n: run(doc("1"), f"set: {{fields: {{{each('b.k#: 1', n)}}}}}")),
    unlimited("map", 50_000, lambda n: run(doc("1"), f"map: {{from: a, values: {{{each('k#: v', n)}}}}}")),
    unlimited("tests", 1000, lambda n: cli("test", pipeline(SET, f"tests: [{each('{name: t#, input: {}, expect: {absent: [a]}}', n)}]"))),
    unlimited("warnings", 100, lambda n: check(each(SET, n, ",\n "))),
]


def measure(limit: Limit, size: int) -> tuple[bool, str, float, int]:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    samples[:], before = [(0, 0)], spent()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["XDG_STATE_HOME"] = scratch
        try:
            taken, said = limit.attempt(size)
        except (OSError, http.client.HTTPException) as error:
            taken, said = False, f"no reply: {type(error).__name__}"
    # The samples also count children that nobody waited for.
    mib, seconds = (max(it[0] for it in samples), max(it[1] for it in samples))
    return taken, said, max(spent() - before, seconds), mib


def holds(limit: Limit) -> bool:
    took, first, seconds, mib = measure(limit, limit.below)
    taken, said, more_seconds, more_mib = measure(limit, limit.above)
    if not took:
        fault = f"fails below: {first}"
    elif not limit.words:
        is_linear = more_seconds < 25 * max(seconds, 0.02)
        is_linear &= more_mib - IDLE_MIB < 15 * max(mib - IDLE_MIB, 10)
        fault = f"fails: {said}" if not taken else "" if is_linear else "grows faster than the job"
    elif taken or limit.words not in said.replace(",", ""):
        fault = f"not refused with `{limit.words}`: {said}"
    else:
        fault = "refused slowly" * (more_seconds > QUICK_SECONDS)
    figures = f"{seconds:6.2f} s {mib:5} MiB   {more_seconds:6.2f} s {more_mib:5} MiB"
    print(f"{limit.name:17}{figures}   {json.dumps(fault[:300]) if fault else 'ok'}", flush=True)
    return not fault


if __name__ == "__main__":
    if len(sys.argv) < 2 or set(sys.argv[2:]) - {limit.name for limit in LIMITS}:
        sys.exit(f"{__doc__}\nLimits: {' '.join(limit.name for limit in LIMITS)}")
    BINARY = os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1])
    service = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    SERVICE = f"http://127.0.0.1:{service.server_port}"
    threading.Thread(target=service.serve_forever, daemon=True).start()
    print(f"{'':17}{'below':>18}{'above':>21}")
    held = [holds(limit) for limit in LIMITS if limit.name in sys.argv[2:] or not sys.argv[2:]]
    sys.exit(not all(held))
