"""The sums as traces, a judge of them, and a loopback imitation of Phoenix."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from flask import Flask, request
from werkzeug.serving import make_server

from tests.support.project import right, sums

START = datetime(2025, 3, 1, tzinfo=UTC)
JUDGE = "python:tests.support.traces:judge"


def judge(item):
    """Right, unless a file `trouble.json` says what it does with this question."""
    trouble = Path("trouble.json")
    told = json.loads(trouble.read_text()).get(item["input"]) if trouble.exists() else None
    if told == "raise":
        raise RuntimeError("out of order")
    label = told or ("pass" if right(item) else "fail")
    return {"label": label, "reasoning": f"I worked out {item['input']}."}


def traced_sums(count, first=0):
    """One an hour from `START`, each with the ids of its trace and of its two spans."""
    for n, row in enumerate(sums(count, first).to_dict("records"), first):
        ids = {"trace": f"{n + 1:032x}", "root": f"{2 * n + 1:016x}", "step": f"{2 * n + 2:016x}"}
        yield row | ids | {"start": START + timedelta(hours=n)}


def phoenix_spans(row):
    """The step begins ten seconds after its root."""
    texts = {"input.value": row["input"], "output.value": row["output"]}
    for id_, parent, kind, delay in (("root", None, "CHAIN", 0), ("step", row["root"], "LLM", 10)):
        yield {
            "name": id_,
            "context": {"trace_id": row["trace"], "span_id": row[id_]},
            "parent_id": parent,
            "span_kind": kind,
            "start_time": (row["start"] + timedelta(seconds=delay)).isoformat(),
            "end_time": (row["start"] + timedelta(seconds=20)).isoformat(),
            "status_code": "OK",
            "attributes": texts | {"session.id": row["id"]},
        }


def phoenix_label(row, label=None):
    """With no identifier, as a careless write would replace it."""
    return {
        "span_id": row["root"],
        "name": "correct",
        "annotator_kind": "HUMAN",
        "identifier": "",
        "result": {"label": label or row["human"]},
    }


class FakePhoenix:
    """The project `sums`, in pages of 40. Write number `failing_write` fails, from 1."""

    def __init__(self):
        self.spans, self.annotations, self.requests = [], {}, []
        self.writes, self.failing_write, self.refusal = 0, None, None
        self.served = set()
        app = self.app = Flask(__name__)
        app.before_request(self._admit)
        app.get("/v1/projects")(self._projects)
        app.get("/v1/projects/P1/spans")(self._spans)
        app.get("/v1/projects/P1/<of>_annotations")(self._annotations)
        app.post("/v1/span_annotations")(self._write)
        app.get("/arize_phoenix_version")(lambda: "20.26.1")

    def log(self, count, first=0, labelled=True):
        for row in traced_sums(count, first):
            self.spans += phoenix_spans(row)
            if labelled:
                self.annotate(phoenix_label(row))

    def annotate(self, one):
        key = (one["span_id"], one["name"], one.get("identifier", ""))
        self.annotations[key] = one | {"id": "/".join(key)}

    def of_kind(self, kind):
        return [one for one in self.annotations.values() if one["annotator_kind"] == kind]

    @contextmanager
    def serving(self):
        server = make_server("127.0.0.1", 0, self.app)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.port}"
        finally:
            server.shutdown()
            server.server_close()

    def _admit(self):
        self.requests.append((request.path, request.args, request.headers.get("Authorization")))
        return (f"No: {request.headers}", self.refusal) if self.refusal else None

    def _projects(self):
        return _page([{"name": "sums", "id": "P1"}])

    def _spans(self):
        asked, traces = request.args, request.args.getlist("trace_id")
        spans = [
            span
            for span in reversed(self.spans)
            if asked.get("start_time", "0") <= span["start_time"] < asked.get("end_time", "9")
            and (not traces or span["context"]["trace_id"] in traces)
        ]
        self.served.update(span["context"]["trace_id"] for span in spans)
        return _page(spans)

    def _annotations(self, of):
        ids = request.args.getlist(f"{of}_ids")
        return _page(one for one in self.annotations.values() if one.get(f"{of}_id") in ids)

    def _write(self):
        self.writes += 1
        if self.writes == self.failing_write:
            return "Out of order", 503
        for one in request.json["data"]:
            self.annotate(one)
        return {"data": []}


def _page(records):
    records, at = list(records), int(request.args.get("cursor", 0))
    more = at + 40 < len(records)
    return {"data": records[at : at + 40], "next_cursor": str(at + 40) if more else None}
