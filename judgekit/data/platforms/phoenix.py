"""A Phoenix project, through Phoenix's own client."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, ClassVar
from urllib.parse import quote

from judgekit.data.importers import import_traces, phoenix_spans
from judgekit.data.importers.export import Export, Row
from judgekit.data.platforms.protocol import (
    OnTrace,
    Verdict,
    Window,
    Written,
    in_requests,
    is_copy,
    without_login,
)
from judgekit.data.spans.span import OWN_SOURCE
from judgekit.schema.errors import (
    IncompleteError,
    InputError,
    JudgekitError,
    did_you_mean,
    missing_extra,
    name_some,
)

_TIMEOUT = 60
# Phoenix picks spans by their own time, which would cut the traces at a window's ends in two.
_MARGIN = timedelta(hours=6)


class PhoenixProject:
    batch: ClassVar[int] = 100

    def __init__(self, project: str) -> None:
        import httpx

        self._name, self._address = f"phoenix:{project}", "PHOENIX_ENDPOINT"
        try:
            from phoenix.client import Client
            from phoenix.client.utils.config import get_base_url, get_env_client_headers
        except ImportError:
            raise missing_extra("phoenix", self._name) from None
        self._roots: dict[str, str] = {}
        with self._asking():
            self._address = without_login(str(address := get_base_url()))
            self._http = httpx.Client(
                base_url=address, headers=get_env_client_headers(), timeout=_TIMEOUT
            )
            self._client = Client(http_client=self._http)
            self._id = self._find(project)

    def read(self, window: Window) -> Export | None:
        with self._asking():
            traces: dict[str, list[Row]] = {}
            for part in window.parts:
                wide = part.widened(_MARGIN)
                found = self._traces(start_time=wide.since, end_time=wide.until)
                traces |= {id_: own for id_, own in found.items() if _start(own[0]) in part}
            for ids in in_requests([id_ for id_ in window.ids if id_ not in traces]):
                traces |= self._traces(trace_ids=ids)
            spans = [span for own in traces.values() for span in own]
            sessions = {(span.get("attributes") or {}).get("session.id") for span in spans}
            annotations = [
                *self._annotations("span", (span["context"]["span_id"] for span in spans)),
                *self._annotations("trace", traces),
                *self._annotations("session", sorted(map(str, filter(None, sessions)))),
            ]
        if not spans:
            return None
        kept = (one for one in annotations if not is_copy(one["identifier"], one.get("metadata")))
        return import_traces(phoenix_spans, [*spans, *kept], self._name, self._link)

    def written(self, traces: Collection[str]) -> dict[str, OnTrace]:
        with self._asking():
            for ids in in_requests(traces):
                self._roots |= {id_: _root(own) for id_, own in self._traces(trace_ids=ids).items()}
            found: dict[str, OnTrace] = {root: {} for root in self._roots.values()}
            for each in self._annotations("span", found):
                if (source := each["identifier"] or "").startswith(OWN_SOURCE):
                    found[each["span_id"]][each["name"], source] = _as_written(each)
        return {trace: found[root] for trace, root in self._roots.items()}

    def write(self, verdicts: Sequence[tuple[Verdict, Written | None]]) -> None:
        # The key is the span, the name and the identifier. Without ours, a verdict would replace a
        # person's label; with it, the earlier verdict.
        annotations = [
            {
                "span_id": self._roots[verdict.trace],
                "name": verdict.criterion,
                "identifier": verdict.source,
                "annotator_kind": "LLM",
                "result": {
                    "label": str(verdict.label),
                    "score": verdict.score,
                    "explanation": verdict.reason or None,
                },
                "metadata": dict(verdict.metadata),
            }
            for verdict, _ in verdicts
        ]
        with self._asking():  # without `sync`, Phoenix reports no failure
            self._client.spans.log_span_annotations(span_annotations=annotations, sync=True)

    def _find(self, name: str) -> str:
        """The project's id, since a name would go into paths as it is."""
        known = {each["name"]: str(each["id"]) for each in self._client.projects.list()}
        if name in known or name in known.values():
            return known.get(name, name)
        hint = did_you_mean(name, known) or f" It has: {name_some(known, 8)}."
        raise InputError(f"{self._name}: Phoenix at {self._address} has no such project.{hint}")

    def _traces(self, **filters: Any) -> dict[str, list[Row]]:
        """The spans of each trace, the oldest first."""
        spans = self._client.spans.get_spans(
            project_identifier=self._id, limit=sys.maxsize, timeout=_TIMEOUT, **filters
        )
        traces: dict[str, list[Row]] = {}
        for span in sorted(spans, key=_start):
            traces.setdefault(span["context"]["trace_id"], []).append(span)
        return traces

    def _annotations(self, of: str, ids: Iterable[str]) -> Iterator[Row]:
        """The client can list only those of spans, and then leaves out people's notes."""
        for part in in_requests(ids):
            asked: dict[str, Any] = {f"{of}_ids": part, "limit": 1000}
            while True:
                reply = self._http.get(f"v1/projects/{self._id}/{of}_annotations", params=asked)
                page = reply.raise_for_status().json()
                yield from page["data"]
                if not page.get("next_cursor"):
                    break
                asked["cursor"] = page["next_cursor"]

    def _link(self, trace: str) -> str:
        return f"{self._address}/projects/{quote(self._id, safe='=')}/traces/{quote(trace)}"

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except JudgekitError:
            raise
        except Exception as error:
            raise self._reworded(error) from None

    def _reworded(self, error: Exception) -> JudgekitError:
        """The client's own message is never shown: it may repeat the address with its password."""
        import httpx

        where = f"{self._name}: Phoenix at {self._address}"
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0
        cause = f"HTTP {status}" if status else type(error).__name__
        if status in (401, 403):
            return InputError(f"{where} refused the login ({cause}). Check PHOENIX_API_KEY.")
        if status == 429 or status >= 500 or isinstance(error, httpx.TransportError):
            return IncompleteError(
                f"{where} did not answer, or failed ({cause}). Check that it is running, and that "
                "PHOENIX_ENDPOINT is right."
            )
        return InputError(
            f"{where} refused the request ({cause}). Check that PHOENIX_ENDPOINT names a recent "
            "Phoenix, and look in its log."
        )


def _start(span: Row) -> datetime:
    return datetime.fromisoformat(span["start_time"])


def _root(spans: list[Row]) -> str:
    """The first span whose parent, if it has one, was logged elsewhere."""
    ids = {span["context"]["span_id"] for span in spans}
    root = min(spans, key=lambda span: (bool(span.get("parent_id")), span.get("parent_id") in ids))
    return str(root["context"]["span_id"])


def _as_written(annotation: Row) -> Written:
    result = annotation.get("result") or {}
    return Written(
        annotation["id"],
        result.get("label") or "",
        result.get("explanation") or "",
        annotation.get("metadata") or {},
        taken_over=annotation["annotator_kind"] == "HUMAN" or annotation.get("source") == "APP",
    )
