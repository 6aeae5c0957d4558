"""Langfuse's scores, from its API or an export. A trace is an item, a name a criterion."""

from typing import Any

from judgekit.data.importers.export import Export, Row, first_record


def recognises(document: Any) -> bool:
    score = _plain(first_record(_scores(document)))
    return {"source", "name", "datatype"} <= score.keys()


def _scores(document: Any) -> Any:
    return document.get("data") if isinstance(document, dict) else document


def _plain(score: Row) -> Row:
    """The API writes `traceId` where the export writes `trace_id`."""
    return {key.lower().replace("_", ""): value for key, value in score.items()}


def read(document: Any) -> Export:
    export = Export("Langfuse")
    scores = sorted(map(_plain, _scores(document)), key=lambda s: str(s.get("timestamp")))
    texts = 0
    for score in scores:
        if score["datatype"] in ("TEXT", "CORRECTION"):
            texts += 1
            continue
        label = score.get("stringvalue") or score.get("value")
        row = {"id": _subject(score), "criterion": score["name"], "label": label}
        if score["source"] == "ANNOTATION":
            export.labels.append(row | {"rater": score.get("authoruserid")})
        else:
            judge = "langfuse" if score["source"] == "EVAL" else "langfuse-api"
            export.verdicts.append(row | {"judge": judge, "reasoning": score.get("comment")})
    if texts:
        export.notes.append(f"left out scores that are free text: {texts:,}.")
    return export


def _subject(score: Row) -> Any:
    subject = score.get("subject") or {}
    places = ("traceid", "sessionid", "datasetrunid")
    ids = [subject.get("traceId"), subject.get("id"), *map(score.get, places)]
    return next((id_ for id_ in ids if id_), None)
