"""OpenAI's and Anthropic's batch APIs, over HTTP. litellm can create only the first kind."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any, NamedTuple

import httpx

from judgekit.judging.backends.hosted.errors import Fault, http_fault
from judgekit.schema.calling import Ticket

_CLOCK_SKEW_SECONDS = 3600
_MOST_PAGES = 50
_MOST_LOOKALIKES = 8
_PASSED_ON = ("authorization", "x-api-key", "anthropic-", "openai-")
_STATUS_OF = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class BatchError(Exception):
    """A request about a batch failed. With no `status`, it may have been carried out."""

    def __init__(self, fault: Fault, status: int | None = None) -> None:
        self.fault, self.status = fault, status


class Row(NamedTuple):
    """What a live call would have been answered."""

    custom_id: str
    status: int
    body: object


@dataclass(frozen=True)
class State:
    done: int = 0
    ended: bool = False
    results: tuple[str, ...] = ()
    """The paths or addresses from which its rows are read."""
    failure: str | None = None
    """Why its missing rows should not simply be sent again."""
    queue_was_full: bool = False
    """With it, the account would have had more tokens waiting than it may."""


class BatchApi(ABC):
    live_path: str
    most_rows: int
    most_bytes: int
    counts_progress: bool
    """Whether `State.done` moves before a batch has ended."""

    def __init__(self, live: httpx.Request, timeout: float) -> None:
        """Batches go to the endpoint of a `live` call, with the same credentials."""
        base = live.url.copy_with(path=live.url.path.removesuffix(self.live_path), query=None)
        headers = {name: text for name, text in live.headers.items() if name.startswith(_PASSED_ON)}
        self._http = httpx.Client(
            base_url=base, params=live.url.params, headers=headers, timeout=timeout
        )

    @abstractmethod
    def line(self, custom_id: str, body: dict[str, Any]) -> bytes:
        """A call's line in the file of a batch."""

    @abstractmethod
    def prepare(self, lines: IO[bytes], tag: str) -> dict[str, Any]:
        """The arguments of `create`. It starts no work, so it may be repeated."""

    @abstractmethod
    def create(self, prepared: dict[str, Any]) -> str:
        """The new batch's id."""

    @abstractmethod
    def find(self, ticket: Ticket) -> tuple[str, ...]:
        """The batches that a ticket without an id may stand for, the likeliest first."""

    @abstractmethod
    def state(self, batch: str) -> State: ...

    def rows(self, state: State) -> Iterator[Row]:
        for path in state.results:
            with self._open("GET", path) as response:
                rest = b""
                for chunk in response.iter_bytes():  # `iter_lines` also splits within strings
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from (self._row(json.loads(line)) for line in lines if line.strip())
                if rest.strip():
                    yield self._row(json.loads(rest))

    def close(self) -> None:
        self._http.close()

    @abstractmethod
    def _row(self, line: dict[str, Any]) -> Row: ...

    @contextmanager
    def _open(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """Whatever goes wrong with the response, or with reading it, is a `BatchError`."""
        try:
            with self._http.stream(method, path, **request) as response:
                if response.status_code >= 300:
                    response.read()
                    fault = http_fault(response.status_code, response.text, response.headers)
                    raise BatchError(fault, response.status_code)
                yield response
        except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
            raise BatchError(Fault("transient", f"{type(error).__name__}: {error}")) from error

    @contextmanager
    def _json(self, method: str, path: str, **request: Any) -> Iterator[Any]:
        with self._open(method, path, **request) as response:
            yield json.loads(response.read())

    def _listed(self, path: str, cursor: str, since: float) -> list[tuple[float, dict[str, Any]]]:
        """The account's batches with their times, back to before `since`."""
        found: list[tuple[float, dict[str, Any]]] = []
        for _ in range(_MOST_PAGES):
            after = {cursor: found[-1][1]["id"]} if found else {}
            with self._json("GET", path, params={"limit": 100, **after}) as page:
                found += [(_seconds(batch["created_at"]), batch) for batch in page["data"]]
                if not page.get("has_more") or found[-1][0] < since - _CLOCK_SKEW_SECONDS:
                    break
        return found


class OpenAIBatches(BatchApi):
    live_path = "/chat/completions"
    most_rows = 50_000
    most_bytes = 190_000_000
    counts_progress = True

    def line(self, custom_id: str, body: dict[str, Any]) -> bytes:
        call = {"custom_id": custom_id, "method": "POST", "url": f"/v1{self.live_path}"}
        return json.dumps(call | {"body": body}).encode() + b"\n"

    def prepare(self, lines: IO[bytes], tag: str) -> dict[str, Any]:
        files = {"file": (f"judgekit-{tag}.jsonl", lines, "application/jsonl")}
        with self._json("POST", "files", data={"purpose": "batch"}, files=files) as file:
            return {
                "input_file_id": file["id"],
                "endpoint": f"/v1{self.live_path}",
                "completion_window": "24h",
                "metadata": {"judgekit": tag},
            }

    def create(self, prepared: dict[str, Any]) -> str:
        with self._json("POST", "batches", json=prepared) as batch:
            return str(batch["id"])

    def find(self, ticket: Ticket) -> tuple[str, ...]:
        listed = self._listed("batches", "after", ticket.created)
        tags = {batch["id"]: (batch.get("metadata") or {}).get("judgekit") for _, batch in listed}
        return tuple(batch for batch, tag in tags.items() if tag == ticket.tag)

    def state(self, batch: str) -> State:
        with self._json("GET", f"batches/{batch}") as found:
            status, counts = found["status"], found.get("request_counts") or {}
            files = filter(None, map(found.get, ("output_file_id", "error_file_id")))
            error: dict[str, str] = next(iter((found.get("errors") or {}).get("data") or ()), {})
            failures = {"failed": f"failed: {error.get('message')}", "cancelled": "was cancelled"}
            return State(
                done=counts.get("completed", 0) + counts.get("failed", 0),
                ended=status in ("completed", "expired", *failures),
                results=tuple(f"files/{file}/content" for file in files),
                failure=failures.get(status),
                queue_was_full=error.get("code") == "token_limit_exceeded",
            )

    def _row(self, line: dict[str, Any]) -> Row:
        if response := line.get("response"):
            return Row(line["custom_id"], response["status_code"], response["body"])
        return Row(line["custom_id"], 503, {"error": line.get("error")})


class AnthropicBatches(BatchApi):
    live_path = "/messages"
    most_rows = 100_000
    most_bytes = 250_000_000
    counts_progress = False

    def line(self, custom_id: str, body: dict[str, Any]) -> bytes:
        if schema := body.pop("output_format", None):  # litellm's older spelling
            body["output_config"] = body.get("output_config", {}) | {"format": schema}
        return json.dumps({"custom_id": custom_id, "params": body}).encode() + b"\n"

    def prepare(self, lines: IO[bytes], tag: str) -> dict[str, Any]:
        content = b'{"requests":[%b]}' % b",".join(lines)
        return {"content": content, "headers": {"content-type": "application/json"}}

    def create(self, prepared: dict[str, Any]) -> str:
        with self._json("POST", "messages/batches", **prepared) as batch:
            return str(batch["id"])

    def find(self, ticket: Ticket) -> tuple[str, ...]:
        """These batches carry no label, so only their rows can tell which is the one."""
        alike = sorted(
            (abs(created - ticket.created), batch["id"])
            for created, batch in self._listed("messages/batches", "after_id", ticket.created)
            if sum(batch["request_counts"].values()) == ticket.size
        )
        return tuple(batch for _, batch in alike[:_MOST_LOOKALIKES])

    def state(self, batch: str) -> State:
        with self._json("GET", f"messages/batches/{batch}") as found:
            counts = found["request_counts"]
            return State(
                done=sum(counts.values()) - counts["processing"],
                ended=found["processing_status"] == "ended",
                results=(self._results(batch, found.get("results_url")),),
                failure="was cancelled" if found.get("cancel_initiated_at") else None,
            )

    def _results(self, batch: str, named: str | None) -> str:
        """The key goes to no other host, such as the provider's own behind a gateway."""
        base = self._http.base_url
        if named and named.startswith(f"{base.scheme}://{base.netloc.decode()}/"):
            return named
        return f"messages/batches/{batch}/results"

    def _row(self, line: dict[str, Any]) -> Row:
        result = line["result"]
        if result["type"] == "succeeded":
            return Row(line["custom_id"], 200, result["message"])
        body = result.get("error") or {"error": {"message": f"the batch's row {result['type']}"}}
        return Row(line["custom_id"], _STATUS_OF.get(body["error"].get("type"), 503), body)


BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}


def _seconds(time: float | str) -> float:
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
