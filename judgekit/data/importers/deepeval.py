"""deepeval's test runs. A test case is an item, and each of its metrics a criterion."""

from collections import Counter
from typing import Any

from judgekit.data.columns import ID_NAMES
from judgekit.data.importers.export import Export, Row, first_record, plain_keys, slices_of

_CASES = ("testcases", "conversationaltestcases", "testresults")


def recognises(document: Any) -> bool:
    case = plain_keys(first_record(_cases(document)))
    return "name" in case and not case.keys().isdisjoint(("metricsdata", "metricsmetadata"))


def _cases(document: Any) -> list[Any]:
    """The test cases of a saved run, of `.latest_test_run.json`, or of what `evaluate` returns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    run = plain_keys(document)
    if "testrundata" in run:
        return _cases(run["testrundata"])
    return [case for key in _CASES if isinstance(run.get(key), list) for case in run[key]]


def read(document: Any) -> Export:
    export = Export("deepeval")
    cases = sorted(map(plain_keys, _cases(document)), key=lambda case: int(case.get("order") or 0))
    names = Counter(map(_name, cases))
    # A metric that failed may not say which model it would have asked.
    models = {
        _criterion(metric): metric["evaluationmodel"]
        for case in cases
        for metric in _metrics(case)
        if metric.get("evaluationmodel")
    }
    seen: Counter[str] = Counter()
    for case in cases:
        seen[name := _name(case)] += 1
        id_ = f"{name}#{seen[name]}" if names[name] > 1 else name
        export.items.append(_item(case) | {"id": id_})
        export.other_names.extend([(id_, "id", name), (id_, "id", case["name"])])
        export.other_names.append((id_, "name", case["name"]))
        for metric in _metrics(case):
            criterion = _criterion(metric)
            judge = metric.get("evaluationmodel") or models.get(criterion, "deepeval")
            export.verdicts.append(
                {"id": id_, "criterion": criterion, "judge": judge} | _verdict(metric)
            )
    if shared := [name for name in names if names[name] > 1]:
        export.notes.append(f'test cases that share a name are numbered, as in "{shared[0]}#2".')
    return export


def _metadata(case: Row) -> Row:
    return case.get("additionalmetadata") or case.get("metadata") or {}


def _name(case: Row) -> str:
    given = (_metadata(case).get(key) for key in ("id", *ID_NAMES["id"]))
    return str(next((id_ for id_ in given if id_ is not None), case["name"]))


def _metrics(case: Row) -> list[Row]:
    return [*map(plain_keys, case.get("metricsdata") or case.get("metricsmetadata") or [])]


def _criterion(metric: Row) -> Any:
    return metric.get("name") or metric["metric"]


def _item(case: Row) -> Row:
    asked, answer = case.get("input"), case.get("actualoutput")
    turns = [
        {"role": t["role"], "content": t["content"]} for t in case.get("turns") or [] if "role" in t
    ]
    if replies := [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]:
        asked, answer = turns[: replies[-1]], turns[replies[-1]]["content"]
    slices = slices_of(_metadata(case))
    return {key: slices[key] for key in slices if key not in ID_NAMES["id"]} | {
        "input": asked,
        "output": answer,
        "reference": case.get("expectedoutput") or case.get("expectedoutcome"),
        "context": case.get("retrievalcontext") or case.get("context"),
    }


def _verdict(metric: Row) -> Row:
    """A verdict from the metric's own flag, since for some, such as toxicity, low is the pass."""
    if metric.get("error") or metric.get("success") is None:
        return {"status": "error", "reason": "not_scored", "label": None}
    label, cost = metric["success"], metric.get("evaluationcost") or None
    return {"status": "ok", "label": label, "reasoning": metric.get("reason"), "cost": cost}
