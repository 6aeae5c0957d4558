"""An `Endpoint` that also imitates OpenAI's and Anthropic's batch APIs.

What it is sent and what it answers are held to the official SDKs' types. The script answers each
row as it would a live call, and `EXPIRED` is a row that was never run.
"""

import json
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.parser import BytesParser
from functools import cache
from urllib.parse import urlsplit

from pydantic import ConfigDict, TypeAdapter

from tests.support.endpoint import DROP, PASS, Endpoint, Raw, Silence

EXPIRED = Silence(0.001)


@dataclass
class Batch:
    id: str
    is_openai: bool
    rows: dict
    metadata: dict | None
    created: float
    results: list | None = None
    failure: str | None = None


class BatchEndpoint(Endpoint):
    """`requests` holds the live calls and the rows that have run. Batches run once `is_ready`."""

    def __init__(self, script=PASS):
        super().__init__(script)
        self.batches, self.files, self.visits, self.violations = {}, {}, [], []
        self.is_ready = lambda batch: True
        self.on_create = lambda batch: None
        """May return what the client gets instead, or set the batch's `failure`."""

    def __exit__(self, *_):
        super().__exit__()
        assert self.violations == []

    @property
    def sizes(self):
        return [len(batch.rows) for batch in self.batches.values()]

    @property
    def live(self):
        return [seen for seen in self.requests if "batch" not in seen.headers]

    def serve(self, method, path, headers, content):
        route = urlsplit(path).path.removeprefix("/v1")
        if not re.match("/(files|batches|messages/batches)", route):
            return super().serve(method, path, headers, content)
        self.visits.append((method, route, headers))
        try:
            return self._route(method, route.split("/")[1:], headers, content)
        except (AssertionError, ValueError) as error:
            self.violations.append(error)
            return DROP

    def _route(self, method, route, headers, content):
        is_openai = route[0] != "messages"
        assert is_openai or headers["anthropic-version"]
        match method, route[not is_openai :]:
            case "POST", ["files"]:
                return self._upload(headers, content)
            case "POST", ["batches"]:
                return self._create(is_openai, json.loads(content))
            case "GET", ["batches"]:
                data = [self._describe(each) for each in reversed(self.batches.values())]
                return Raw(json.dumps({"data": data, "has_more": False}))
            case "GET", ["batches", name] if name in self.batches:
                batch = self.batches[name]
                if batch.results is None and self.is_ready(batch):
                    batch.results = [] if batch.failure else self._run(batch)
                return Raw(json.dumps(self._describe(batch)))
            case "GET", ["batches", name, "results"] | ["files", name, "content"]:
                name, _, kind = name.partition(".")
                rows = [row for row in self.batches[name].results if _file_of(row) == kind]
                return Raw("".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows))
        return Raw('{"error": {"message": "Not found."}}', 404)

    def _upload(self, headers, content):
        from openai.types import FileObject

        head = f"Content-Type: {headers['content-type']}\r\n\r\n".encode()
        parts = BytesParser().parsebytes(head + content).get_payload()
        form = {part.get_param("name", header="content-disposition"): part for part in parts}
        assert form["purpose"].get_payload() == "batch"
        assert form["file"].get_filename().endswith(".jsonl")
        self.files[name := f"file-{len(self.files)}"] = form["file"].get_payload(decode=True)
        file = {"id": name, "object": "file", "purpose": "batch", "status": "uploaded"}
        file |= {"bytes": len(content), "created_at": 1, "filename": "calls.jsonl"}
        return Raw(FileObject.model_validate(file).model_dump_json())

    def _create(self, is_openai, body):
        from anthropic.types.messages import BatchCreateParams as AnthropicParams
        from openai.types import BatchCreateParams
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

        _conforms(BatchCreateParams if is_openai else AnthropicParams, body)
        if is_openai:
            lines = list(map(json.loads, self.files[body["input_file_id"]].splitlines()))
            for line in lines:
                assert (line["method"], line["url"]) == ("POST", body["endpoint"])
                _conforms(CompletionCreateParamsNonStreaming, line["body"])
        else:
            lines = body["requests"]
        rows = {line["custom_id"]: line.get("body") or line["params"] for line in lines}
        assert len(rows) == len(lines) > 0
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in rows)
        name = f"batch_{len(self.batches)}"
        batch = Batch(name, is_openai, rows, body.get("metadata"), time.time())
        self.batches[name] = batch
        return self.on_create(batch) or Raw(json.dumps(self._describe(batch)))

    def _run(self, batch):
        path = "/v1/chat/completions" if batch.is_openai else "/v1/messages"
        word = _openai_row if batch.is_openai else _anthropic_row
        return [
            word(name, self.play(path, {"batch": batch.id}, body))
            for name, body in reversed(batch.rows.items())
        ]

    def _describe(self, batch):
        return _openai_batch(batch) if batch.is_openai else _anthropic_batch(batch)


@cache
def _adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))


def _conforms(kind, value):
    def consume(checked):  # pydantic checks an `Iterable` only as it is read
        if not isinstance(checked, str | int | float | None):
            for part in checked.values() if isinstance(checked, dict) else checked:
                consume(part)

    consume(_adapter(kind).validate_python([value]))


def _file_of(row):
    if "result" in row:
        return ""
    return "output" if (row["response"] or {}).get("status_code") == 200 else "error"


def _openai_row(name, reply):
    from openai.types.chat import ChatCompletion

    if isinstance(reply, Silence):
        error = {"code": "batch_expired", "message": "The completion window expired."}
        return {"custom_id": name, "response": None, "error": error}
    body = json.loads(reply.body)
    if reply.status == 200:
        ChatCompletion.model_validate(body)
    return {"custom_id": name, "response": {"status_code": reply.status, "body": body}}


def _anthropic_row(name, reply):
    from anthropic.types.messages import MessageBatchIndividualResponse

    if isinstance(reply, Silence):
        result = {"type": "expired"}
    elif reply.status == 200:
        result = {"type": "succeeded", "message": json.loads(reply.body)}
    else:
        kind = "invalid_request_error" if reply.status == 400 else "api_error"
        error = json.loads(reply.body)["error"] | {"type": kind}
        result = {"type": "errored", "error": {"type": "error", "error": error}}
    row = {"custom_id": name, "result": result}
    MessageBatchIndividualResponse.model_validate(row)
    return row


def _openai_batch(batch):
    from openai.types import Batch as Described

    files = [_file_of(row) for row in batch.results or ()]
    ended = "failed" if batch.failure else "completed"
    described = {
        "id": batch.id,
        "object": "batch",
        "endpoint": "/v1/chat/completions",
        "input_file_id": "file",
        "completion_window": "24h",
        "created_at": int(batch.created),
        "metadata": batch.metadata,
        "status": "in_progress" if batch.results is None else ended,
        "errors": batch.failure and {"data": [{"code": batch.failure, "message": batch.failure}]},
        "request_counts": {
            "total": len(batch.rows),
            "completed": files.count("output"),
            "failed": files.count("error"),
        },
        **{f"{kind}_file_id": f"{batch.id}.{kind}" for kind in files},
    }
    Described.model_validate(described)
    return described


def _anthropic_batch(batch):
    from anthropic.types.messages import MessageBatch

    kinds = [row["result"]["type"] for row in batch.results or ()]
    counts = {kind: kinds.count(kind) for kind in ("succeeded", "errored", "canceled", "expired")}
    described = {
        "id": batch.id,
        "type": "message_batch",
        "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
        "expires_at": datetime.fromtimestamp(batch.created + 86_400, UTC).isoformat(),
        "processing_status": "in_progress" if batch.results is None else "ended",
        "request_counts": counts | {"processing": len(batch.rows) - len(kinds)},
    }
    MessageBatch.model_validate(described)
    return described
