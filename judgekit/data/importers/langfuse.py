"""Langfuse's scores, from its API or an export. A trace is an item, a name a criterion."""

import re
from collections import Counter, defaultdict
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import (
    UNREADABLE,
    Export,
    Row,
    first_record,
    is_single,
    nested,
    plain_keys,
)
from judgekit.data.importers.forms import note_of
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.phrases import count

_JUDGES = {"EVAL": "langfuse", "API": "langfuse-api"}
_RATED = ("NUMERIC", "BOOLEAN", "CATEGORICAL")
_KNOWN = {"source": ("ANNOTATION", *_JUDGES), "datatype": (*_RATED, "TEXT", "CORRECTION")}
_ASK_AGAIN = "Ask the API with fields=subject,annotation,details, and save the reply again."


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
    scores = _standing([_checked(score) for page in pages for score in page["data"]], export)
    export.warnings.extend(_missing_pages(pages, len(scores)))
    rated = [score for score in scores if score["datatype"] in _RATED]
    subjects = [_subject(score) for score in rated]
    parted = _parted_traces(rated, subjects)
    remarks = _remarks(scores, rated, export)
    rivals = _rival_evaluators(rated)
    items: dict[str, Row] = {}
    for score, (trace, observation) in zip(rated, subjects, strict=True):
        whole = f"{trace}/{observation}" if observation else trace
        id_ = whole if trace in parted else trace
        items[id_] = {"id": id_, "group": trace}
        export.other_names.extend((id_, "id", name) for name in (id_, trace, whole, observation))
        export.other_names.append((id_, "observation_id", observation))
        label, comment = _label(score), cell_text(score.get("comment"))
        row = {"id": id_, "criterion": score["name"], "label": label}
        if label is None:
            export.leave_out(f'values of "{score["name"]}" that are no label', id_)
        if score["source"] != "ANNOTATION":
            judge = _JUDGES[score["source"]]
            judge += (
                f"/{_evaluator(score)}" if score["name"] in rivals and _evaluator(score) else ""
            )
            outcome = UNREADABLE if label is None else {}
            export.verdicts.append(row | {"judge": judge, "reasoning": comment} | outcome)
        elif label is not None:
            note = note_of({"comment": comment} | remarks.get(_author_and_subject(score), {}))
            rater = score.get("authoruserid")
            export.labels.append(
                row | {"rater": rater, "note": note, "observation_id": observation}
            )
    if rated and all(s["datatype"] == "CATEGORICAL" and _label(s) is None for s in rated):
        raise InputError(
            "its categorical scores have a number but not its word, and the number does not say "
            "which category was meant. Export them again, with stringValue."
        )
    _number_unnamed_raters(export)
    export.number_repeats()
    if parted:
        export.items.extend(items.values())
        export.notes.append(
            "where a score is on several observations of a trace, each is an item, named "
            "TRACE/OBSERVATION."
        )
    return export


def _checked(record: Row) -> Row:
    score = plain_keys(record)
    for key, known in _KNOWN.items():
        score[key] = cell_text(score.get(key)).strip().upper()
        if score[key] not in known:
            raise InputError(
                f'its score "{score.get("name")}" has the {key} "{score[key]}", which is none of '
                f"{name_some(known)}. Correct it, or export the scores without it."
            )
    return score | {"subject": nested(score.get("subject"), "subject")}


def _standing(scores: list[Row], export: Export) -> list[Row]:
    """Each score once, oldest first. Pages overlap, and a score may be updated between them."""
    latest: dict[object, Row] = {}
    for place, score in enumerate(sorted(scores, key=lambda one: cell_text(one.get("updatedat")))):
        about = (score["name"], score["source"], *_author_and_subject(score))
        key = (score["id"], *about) if score.get("id") else place
        if key in latest and _label(latest[key]) != _label(score):
            export.leave_out("values that an update of the score replaced", _subject(score)[0])
        latest[key] = score
    return sorted(latest.values(), key=lambda score: cell_text(score.get("timestamp")))


def _label(score: Row) -> Any:
    """A category's number is only its place in a config. The v3 API has the word in `value`."""
    word, value = score.get("stringvalue"), score.get("value")
    if cell_text(word):
        return word if is_single(word) else None
    if score["datatype"] == "CATEGORICAL":
        is_v3 = score["subject"] and "stringvalue" not in score
        if not isinstance(value, str) or (not is_v3 and re.fullmatch(r"[-\d.,\s]*", value)):
            return None
    return value if is_single(value) and value != "" else None


def _author_and_subject(score: Row) -> tuple[str | None, ...]:
    return score.get("authoruserid") or None, *_subject(score)


def _remarks(scores: list[Row], rated: list[Row], export: Export) -> dict[object, dict[str, str]]:
    """The free text that each rater wrote beside their ratings of something."""
    raters = {_author_and_subject(score) for score in rated if score["source"] == "ANNOTATION"}
    remarks: dict[object, dict[str, str]] = defaultdict(dict)
    for score in (score for score in scores if score["datatype"] not in _RATED):
        key, text = _author_and_subject(score), cell_text(_label(score))
        is_remark = (score["datatype"], score["source"]) == ("TEXT", "ANNOTATION")
        if is_remark and key in raters and score["name"] not in remarks[key]:
            remarks[key][score["name"]] = text
        else:
            export.leave_out("scores that are free text", _subject(score)[0])
    return remarks


def _evaluator(score: Row) -> str | None:
    metadata = score.get("metadata")
    return metadata.get("job_configuration_id") if isinstance(metadata, dict) else None


def _rival_evaluators(scores: list[Row]) -> set[str]:
    """The names under which two evaluators scored the same thing. They are two judges."""
    evaluators = defaultdict(set)
    for score in filter(_evaluator, scores):
        evaluators[score["name"], _subject(score)].add(_evaluator(score))
    return {name for (name, _), found in evaluators.items() if len(found) > 1}


def _number_unnamed_raters(export: Export) -> None:
    """A person who rates again updates their score, so a further score is another person's."""
    unnamed = [label for label in export.labels if not label["rater"]]
    seen: Counter[tuple[str, str]] = Counter()
    for label in unnamed:
        seen[key := (label["id"], label["criterion"])] += 1
        label["rater"] = "human" if seen[key] == 1 else f"human_{seen[key]}"
    if unnamed:
        export.warnings.append(
            f"no author is given for {count(len(unnamed), 'annotation')}, so those of one trace "
            f"are numbered as its raters. {_ASK_AGAIN}"
        )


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
            f'its score "{score["name"]}" does not say which trace it is on. {_ASK_AGAIN}'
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
