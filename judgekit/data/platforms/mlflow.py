"""An MLflow experiment, through MLflow's own client."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, unquote

from judgekit.data.importers import import_traces, mlflow_traces
from judgekit.data.importers.export import Export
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

_PAGE, _LIST_PAGE = 100, 500
_SLACK = timedelta(seconds=1)  # MLflow's time for a trace is not quite that of its first span
# Unless the user has set them. By itself the client tries a dead server for four minutes.
_DEFAULTS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3", "MLFLOW_DISABLE_TELEMETRY": "true"}
_LOGIN = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


class MlflowExperiment:
    batch: ClassVar[int] = 1

    def __init__(self, experiment: str) -> None:
        self._name = f"mlflow:{experiment}"
        with _defaults():
            try:
                from mlflow import MlflowClient, get_tracking_uri, is_tracking_uri_set
            except ImportError:
                raise missing_extra("mlflow", self._name) from None
        self._address = without_login(get_tracking_uri())
        self._check_store(is_tracking_uri_set())
        with self._asking():
            self._client = MlflowClient()
            self._id = self._find(experiment)

    def read(self, window: Window) -> Export | None:
        with self._asking():
            filters = [*map(_within, window.parts)]
            listed = {each.info.trace_id: None for each in self._search(filters, spans=False)}
            by_id = _among(id_ for id_ in window.ids if id_ not in listed)
            listed |= {each.info.trace_id: None for each in self._search(by_id, spans=False)}
            traces = {each.info.trace_id: each.to_dict() for each in self._search(filters + by_id)}
        # The client leaves out a trace whose spans it cannot download.
        lost = [id_ for id_ in listed if id_ not in traces]
        if lost and not traces:
            raise InputError(
                f"{self._name}: MLflow lists {len(lost):,} traces, but gave the spans of none. "
                "Check that you may read the experiment's artifacts."
            )
        if not traces:
            return None
        for info in (trace["info"] for trace in traces.values()):
            info["assessments"] = [
                each
                for each in info.get("assessments", ())
                if not is_copy(each["source"].get("source_id"), each.get("metadata"))
            ]
        link = self._link if self._address.startswith(("http://", "https://")) else None
        export = import_traces(mlflow_traces, list(traces.values()), self._name, link)
        if lost:
            export.warnings.append(
                f"left out traces whose spans MLflow could not give ({len(lost):,}): "
                f"{name_some(lost, 3)}. Check that you may read the experiment's artifacts."
            )
        return export

    def written(self, traces: Collection[str]) -> dict[str, OnTrace]:
        with self._asking():
            infos = (trace.info for trace in self._search(_among(traces), spans=False))
            return {info.trace_id: _own_verdicts(info) for info in infos}

    def write(self, verdicts: Sequence[tuple[Verdict, Written | None]]) -> None:
        import mlflow
        from mlflow.entities import AssessmentSource, Feedback

        for verdict, earlier in verdicts:
            with self._asking():
                feedback = Feedback(
                    name=_assessment_name(verdict.criterion),
                    value=verdict.label,
                    rationale=verdict.reason,
                    source=AssessmentSource("LLM_JUDGE", verdict.source),
                    metadata=dict(verdict.metadata),
                )
                if earlier:
                    mlflow.update_assessment(verdict.trace, earlier.id, feedback)
                else:
                    mlflow.log_assessment(verdict.trace, feedback)

    def _check_store(self, is_named: bool) -> None:
        """Where there is no database, the client would make an empty one."""
        scheme, _, path = self._address.partition(":///")
        if scheme != "sqlite" or Path(path).exists() or Path(unquote(path)).exists():
            return
        fault = f"there is no database at {path}" if is_named else "MLflow's address is not set"
        raise InputError(
            f"{self._name}: {fault}. Set MLFLOW_TRACKING_URI to the server or the database that "
            "your application logs to."
        )

    def _find(self, name: str) -> str:
        found = self._client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "active":
            return str(found.experiment_id)
        known = {each.experiment_id: each.name for each in self._client.search_experiments()}
        if name in known:
            return name
        hint = did_you_mean(name, known.values()) or f" It has: {name_some(known.values(), 8)}."
        raise InputError(f"{self._name}: MLflow at {self._address} has no such experiment.{hint}")

    def _search(self, filters: Sequence[str], spans: bool = True) -> Iterator[Any]:
        for wanted in filters:
            token = None
            while True:
                page = self._client.search_traces(
                    locations=[self._id],
                    filter_string=wanted or None,
                    # Pages are offsets, so a trace that arrives meanwhile must come last.
                    order_by=["timestamp_ms ASC"],
                    max_results=_PAGE if spans else _LIST_PAGE,
                    page_token=token,
                    include_spans=spans,
                )
                yield from page
                if not (token := page.token):
                    break

    def _link(self, trace: str) -> str:
        experiment = f"{self._address}/#/experiments/{quote(self._id)}"
        return f"{experiment}/traces?selectedEvaluationId={quote(trace)}"

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with _defaults():
                yield
        except JudgekitError:
            raise
        except Exception as error:
            raise self._reworded(error) from None

    def _reworded(self, error: Exception) -> JudgekitError:
        """The client's own message is never shown: it may repeat the address with its password."""
        where = f"{self._name}: MLflow at {self._address}"
        code = str(getattr(error, "error_code", type(error).__name__))
        if code in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED"):
            return InputError(f"{where} refused the login ({code}). Check {_LOGIN}.")
        if isinstance(error, ImportError) or type(error).__name__.endswith("URIException"):
            return InputError(
                f"{where} cannot be opened by the light client. Set MLFLOW_TRACKING_URI to a "
                "server's http(s) address, or for a database run: pip install mlflow"
            )
        if code in ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED"):
            return IncompleteError(
                f"{where} did not answer, or failed ({code}). Check that it is running, and that "
                "MLFLOW_TRACKING_URI is right."
            )
        return InputError(
            f"{where} refused the request ({code}). Check that MLFLOW_TRACKING_URI names MLflow 3 "
            "or later, and look in its log."
        )


def _within(window: Window) -> str:
    window = window.widened(_SLACK)
    ends = ((">=", window.since), ("<", window.until))
    return " AND ".join(
        f"trace.timestamp_ms {op} {int(at.timestamp() * 1000)}" for op, at in ends if at
    )


def _among(ids: Iterable[str]) -> list[str]:
    """Filters for these traces. An id from a file may be any text, and is then no trace's."""
    quoted = (f"'{id_}'" for id_ in ids if re.fullmatch(r"[\w:/.-]+", id_))
    return [f"trace.request_id IN ({', '.join(part)})" for part in in_requests(quoted)]


def _assessment_name(criterion: str) -> str:
    return criterion.replace(".", "_")  # MLflow takes no dots


def _own_verdicts(info: Any) -> OnTrace:
    """From `assessments`, since a search of them hides those that a person has overridden."""
    found: OnTrace = {}
    for each in info.assessments:
        if each.feedback and (source := each.source.source_id or "").startswith(OWN_SOURCE):
            metadata = each.metadata or {}
            key = (metadata.get("criterion", each.name), source)
            if not (key in found and found[key].is_corrected):
                found[key] = Written(
                    each.assessment_id,
                    str(each.feedback.value),
                    each.rationale or "",
                    metadata,
                    taken_over=each.valid is False or each.source.source_type == "HUMAN",
                )
    return found


@contextmanager
def _defaults() -> Iterator[None]:
    added = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
