"""Traces in and verdicts back, on a real platform. It runs in a process of its own:

python -m tests.support.round_trip mlflow
python -m tests.support.round_trip phoenix SERVER    (only in a network namespace)
"""

import fcntl
import json
import os
import socket
import struct
import sys
import time
from pathlib import Path

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Skipped, Sources
from tests.support.project import RUBRIC
from tests.support.servers import serving
from tests.support.traces import JUDGE, phoenix_label, phoenix_spans, traced_sums

ROWS = list(traced_sums(105))  # a page has 100
NO_TELEMETRY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}


class Mlflow:
    name = "mlflow:sums"

    def __init__(self, address="sqlite:///mlflow.db"):
        os.environ["MLFLOW_TRACKING_URI"] = address
        import mlflow
        from mlflow.entities import AssessmentSource

        self.mlflow, self.ada = mlflow, AssessmentSource("HUMAN", "ada")
        self.experiment, self.ids = mlflow.set_experiment("sums").experiment_id, []
        for row in ROWS:
            start = int(row["start"].timestamp()) * 10**9
            span = mlflow.start_span_no_context(
                "add", inputs={"question": row["input"]}, start_time_ns=start
            )
            span.end(row["output"], end_time_ns=start + 10**9)
            self.ids.append(span.trace_id)
        mlflow.flush_trace_async_logging()
        for id_, row in zip(self.ids, ROWS, strict=True):
            is_right = row["human"] == "pass"
            mlflow.log_feedback(trace_id=id_, name="correct", value=is_right, source=self.ada)

    def ratings(self, by_person):
        traces = self.mlflow.MlflowClient().search_traces(
            locations=[self.experiment], max_results=500, include_spans=False
        )
        return sorted(
            (self.ids.index(trace.info.trace_id), one.value, one.rationale or "")
            for trace in traces
            for one in trace.info.assessments
            if (one.source.source_type == "HUMAN") == by_person
        )

    def overrule(self, place):
        info = self.mlflow.get_trace(self.ids[place]).info
        (ours,) = (one for one in info.assessments if one.source.source_type == "LLM_JUDGE")
        self.mlflow.override_feedback(
            trace_id=info.trace_id, assessment_id=ours.assessment_id, value=True, source=self.ada
        )


class Phoenix:
    name = "phoenix:sums"

    def __init__(self, address):
        os.environ["PHOENIX_ENDPOINT"] = address
        import httpx
        from phoenix.client import Client

        self.spans, self.ids = Client().spans, [row["trace"] for row in ROWS]
        self.roots = [row["root"] for row in ROWS]
        logged = [span for row in ROWS for span in phoenix_spans(row)]
        self.spans.log_spans(project_identifier="sums", spans=logged, timeout=60)
        for _ in range(240):  # Phoenix queues them
            reply = httpx.get(f"{address}/v1/projects/sums/spans?limit=1000", timeout=60)
            if reply.is_success and len(reply.json()["data"]) == len(logged):
                break
            time.sleep(0.5)
        # The last label is on its trace, and not on a span.
        *others, last = map(phoenix_label, ROWS)
        self.spans.log_span_annotations(span_annotations=others, sync=True)
        del last["span_id"]
        on_trace = [last | {"trace_id": self.ids[-1]}]
        Client().traces.log_trace_annotations(trace_annotations=on_trace, sync=True)

    def ratings(self, by_person):
        return sorted(
            (
                self.roots.index(one["span_id"]),
                one["result"]["label"],
                one["result"]["explanation"] or "",
            )
            for one in self._annotations()
            if (one["annotator_kind"] == "HUMAN") == by_person
        )

    def overrule(self, place):
        on_span = (one for one in self._annotations() if one["span_id"] == self.roots[place])
        (ours,) = (one for one in on_span if one["annotator_kind"] == "LLM")
        edited = phoenix_label(ROWS[place], "pass") | {"identifier": ours["identifier"]}
        self.spans.log_span_annotations(span_annotations=[edited], sync=True)

    def _annotations(self):
        return self.spans.get_span_annotations(
            span_ids=self.roots, project_identifier="sums", timeout=60
        )


def round_trip(platform):
    Path("rubric.yaml").write_text(RUBRIC)
    labels = platform.ratings(by_person=True)
    validation = judgekit.validate(
        platform.name, rubric="rubric.yaml", judge=JUDGE, name="./judge.json", report=False
    )
    assert validation.decision == "pass", validation
    assert f"{len(ROWS)} labelled items" in str(validation), validation
    assert judgekit.audit("judge.json", trust=True, report=False).decision == "stable"
    assert platform.ratings(by_person=False) == []

    def write_back(**more):
        result = judgekit.score(
            platform.name, certificate="judge.json", trust=True, write_back=True, **more
        )
        (account,) = (each for each in result.findings if "written_back" in each.code)
        return {name: n for name, n in account.facts.items() if n}

    assert write_back(report=False) == {"added": len(ROWS)}
    expected = [(n, row["human"], f"I worked out {row['input']}.") for n, row in enumerate(ROWS)]
    assert platform.ratings(by_person=False) == expected
    assert platform.ratings(by_person=True) == labels

    # Of the last three, a person overrules one, one gets another verdict, and one stays.
    platform.overrule(102)
    labels = platform.ratings(by_person=True)
    Path("trouble.json").write_text(json.dumps({"103 + 1": "fail"}))
    os.environ["JUDGEKIT_HOME"] = str(Path("another-home").resolve())
    last = write_back(report=False, since=ROWS[102]["start"].isoformat())
    assert last == {"corrected": 1, "updated": 1, "unchanged": 1}, last
    assert platform.ratings(by_person=True) == labels
    expected[103] = (103, "fail", expected[103][2])
    verdicts = [each for each in platform.ratings(by_person=False) if each[0] != 102]
    assert verdicts == [each for each in expected if each[0] != 102]

    # The older traces come by their ids.
    watching = {"certificate": "judge.json", "out": "rows.csv", "trust": True, "report": False}
    runs = [judgekit.monitor([platform.name, "rows.csv"], **watching) for _ in range(2)]
    assert [(each.n, each.judged) for each in runs] == [(len(ROWS), len(ROWS)), (len(ROWS), 0)]
    skipped = Skipped(None, ROWS[100]["start"], [*platform.ids[:2], "it's no trace"])
    items = load_dataset(Sources(platform.name, skipped=skipped)).items
    assert items["id"].tolist() == [*platform.ids[:2], *platform.ids[100:]]
    print("The round trip is complete.")


def start_loopback():
    """Phoenix's gRPC port listens on every interface, so there must be no other."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a namespace of its own"
    set_flags, up = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP, as in `ip link set lo up`
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    os.environ.update(NO_TELEMETRY)
    if sys.argv[1] == "mlflow":
        round_trip(Mlflow())
    else:
        start_loopback()
        own = {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_WORKING_DIR": str(Path("phoenix").resolve())}
        command, url = [sys.argv[2], "serve"], "http://127.0.0.1:6006"
        with serving(command, url, "phoenix.log", "/healthz", **own):
            round_trip(Phoenix(url))
