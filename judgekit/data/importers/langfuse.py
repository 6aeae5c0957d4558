"""Langfuse's scores, from its API or an export. A trace is an item, a name a criterion."""

from collections import defaultdict
from typing import Any

from judgekit.data.importers.export import Export, Row, first_record, plain_keys
from judgekit.schema.errors import InputError


def recognises(document: Any) -> bool:
    pages = _pages(document)
    first = next((page["data"] for page in pages if page["data"]), None)
    return {"source", "name", "datatype"} <= plain_keys(first_record(first)).keys()


def _pages(document: Any) -> list[Row]:
    """The API's replies, of which a file may hold several. An export is one page."""
    pages = document if isinstance(document, list) else [document]
    if not isinstance(first_record(pages).get("data"), list):
        return [{"data": document}]
    return [page for page in pages if isinstance(page, dict) and "data" in page]


def read(document: Any) -> Export:
    export = Export("Langfuse")
    pages = _pages(document)
    listed = [plain_keys(score) for page in pages for score in page["data"]]
    # Pages overlap when scores arrive while they are fetched.
    once = {str(score) if score.get("id") else place: score for place, score in enumerate(listed)}
    scores = sorted(once.values(), key=lambda score: str(score.get("timestamp")))
    export.warnings.extend(_missing_pages(pages, len(scores)))
    rated = [score for score in scores if score["datatype"] not in ("TEXT", "CORRECTION")]
    subjects = [_subject(score) for score in rated]
    parted = _parted_traces(rated, subjects)
    items: dict[str, Row] = {}
    for score, (trace, observation) in zip(rated, subjects, strict=True):
        whole = f"{trace}/{observation}" if observation else trace
        id_ = whole if trace in parted else trace
        items[id_] = {"id": id_, "group": trace}
        export.other_names.extend((id_, "id", name) for name in (id_, trace, whole, observation))
        export.other_names.append((id_, "observation_id", observation))
        label = score.get("stringvalue") or score.get("value")
        row = {"id": id_, "criterion": score["name"], "label": label}
        if score["source"] == "ANNOTATION":
            rater = score.get("authoruserid")
            export.labels.append(row | {"rater": rater, "observation_id": observation})
        else:
            judge = "langfuse" if score["source"] == "EVAL" else "langfuse-api"
            export.verdicts.append(row | {"judge": judge, "reasoning": score.get("comment")})
    if parted:
        export.items.extend(items.values())
        export.notes.append(
            "where a score is on several observations of a trace, each is an item, named "
            "TRACE/OBSERVATION."
        )
    if len(rated) < len(scores):
        export.notes.append(f"left out scores that are free text: {len(scores) - len(rated):,}.")
    return export


def _missing_pages(pages: list[Row], scores: int) -> list[str]:
    metas = [page.get("meta") or {} for page in pages]
    total = max(meta.get("totalItems") or 0 for meta in metas)
    if total > scores:
        cause = f"it has {scores:,} of {total:,} scores (meta.totalItems)"
    elif all(meta.get("cursor") or meta.get("nextCursor") for meta in metas):
        cause = f"more pages follow its {scores:,} scores (meta.cursor)"
    else:
        return []
    return [f"{cause}, and one page is no random sample. Append the other pages to this file."]


def _subject(score: Row) -> tuple[str, str | None]:
    """The trace, session or run that is scored, and any observation in it."""
    subject = score.get("subject") or {}
    places = ("traceid", "sessionid", "datasetrunid")
    ids = [subject.get("traceId"), subject.get("id"), *map(score.get, places)]
    if not any(ids):
        raise InputError(
            f'its score "{score["name"]}" does not say which trace it is on. Ask the API for it '
            "with fields=subject, and save the reply again."
        )
    inner = subject.get("id") if subject.get("kind") == "observation" else None
    return str(next(filter(None, ids))), inner or score.get("observationid") or None


def _parted_traces(scores: list[Row], subjects: list[tuple[str, str | None]]) -> set[str]:
    """The traces in which one question was asked of several observations."""
    scored = defaultdict(set)
    for score, (trace, observation) in zip(scores, subjects, strict=True):
        scored[trace, score["name"], score["source"]].add(observation)
        if observation:
            scored[trace, score["name"], None].add(observation)
    return {trace for (trace, _, _), observations in scored.items() if len(observations) > 1}
