"""deepeval's test runs. A test case is an item, and each of its metrics a criterion."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from judgekit.data.columns import ID_NAMES
from judgekit.data.importers.export import (
    NOT_SCORED,
    UNREADABLE,
    Export,
    Row,
    first_record,
    is_number,
    pass_or_fail,
    plain_keys,
)
from judgekit.schema.errors import InputError

_CASES = ("testcases", "conversationaltestcases", "testresults")
_READ = {
    *("name", "input", "actualoutput", "expectedoutput", "expectedoutcome", "retrievalcontext"),
    *("toolscalled", "turns", "role", "content", "tokencost", "completiontime", "metadata"),
    *("additionalmetadata", "metricsdata", "metricsmetadata"),
}
_BOOKKEEPING = {
    "success",
    "order",
    "index",
    "runduration",
    "evaluationcost",
    "flaky",
    "conversational",
    "multimodal",
}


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
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for metric in (metric for case in cases for metric in _metrics(case)):
        if metric.get("evaluationmodel"):
            models[_criterion(metric)][metric["evaluationmodel"]] = None
    seen: Counter[str] = Counter()
    for case in cases:
        seen[name := _name(case)] += 1
        id_ = f"{name}#{seen[name]}" if names[name] > 1 else name
        metadata = {k: v for k, v in _metadata(case).items() if k not in ("id", *ID_NAMES["id"])}
        export.add_item(_item(case, id_, export), metadata)
        export.other_names.extend([(id_, "id", name), (id_, "id", case["name"])])
        export.other_names.append((id_, "name", case["name"]))
        export.verdicts.extend({"id": id_} | row for row in _verdicts(_metrics(case), models))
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


def _item(case: Row, id_: str, export: Export) -> Row:
    turns = [*map(plain_keys, case.get("turns") or [])]
    retrieved = [text for part in (case, *turns) for text in part.get("retrievalcontext") or []]
    for key in dict.fromkeys(key for part in (case, *turns) for key in part if part[key]):
        if key not in _READ and key not in _BOOKKEEPING and (key != "context" or retrieved):
            export.leave_out(f'the field "{key}"', id_)
    item = {
        "id": id_,
        "input": case.get("input"),
        "output": case.get("actualoutput"),
        "reference": case.get("expectedoutput") or case.get("expectedoutcome"),
        "context": retrieved or case.get("context"),
    }
    chat = [message for turn in turns for message in _messages(turn, id_)]
    if replies := [place for place, message in enumerate(chat) if message["role"] == "assistant"]:
        item |= {"input": chat[: replies[-1]], "output": chat[replies[-1]]["content"]}
        if chat[replies[-1] + 1 :]:
            export.leave_out("turns after the assistant's last", id_)
    elif chat:
        item["input"] = chat
    optional = {
        "tool_calls": [call for part in (case, *turns) for call in _calls(part)],
        "cost": case.get("tokencost"),
        "latency": case.get("completiontime"),
    }
    return item | {name: value for name, value in optional.items() if value}


def _messages(turn: Row, id_: str) -> list[Row]:
    """A turn as chat messages. In older releases it is a whole test case, with both sides."""
    calls = [{"role": "assistant", "tool_calls": _calls(turn)}] if turn.get("toolscalled") else []
    if "role" in turn:
        return [*calls, {"role": turn["role"], "content": turn["content"]}]
    if "actualoutput" not in turn:
        raise InputError(f'a turn of "{id_}" has no "role". Save the test run again.')
    asked, answer = turn.get("input"), turn["actualoutput"]
    return [{"role": "user", "content": asked}, *calls, {"role": "assistant", "content": answer}]


def _calls(part: Row) -> list[Row]:
    return [
        {"name": call["name"], "arguments": call.get("inputparameters") or {}}
        | ({} if call.get("output") is None else {"output": call["output"]})
        for call in map(plain_keys, part.get("toolscalled") or [])
    ]


def _verdicts(metrics: list[Row], models: dict[str, dict[str, None]]) -> Iterator[Row]:
    """Two metrics of one name are two judges: by their models, or else as `model` and `model#2`."""
    named = {(_criterion(metric), metric.get("evaluationmodel")) for metric in metrics}
    seen: Counter[tuple[str, str]] = Counter()
    for metric in metrics:
        criterion = _criterion(metric)
        # A metric that failed may not say which model it would have asked.
        known = sorted(models[criterion], key=lambda model: (criterion, model) in named)
        judge = metric.get("evaluationmodel") or next(iter(known), "deepeval")
        named.add((criterion, judge))
        seen[criterion, judge] += 1
        if seen[criterion, judge] > 1:
            judge += f"#{seen[criterion, judge]}"
        yield {"criterion": criterion, "judge": judge} | _verdict(metric)


def _verdict(metric: Row) -> Row:
    """The metric's own flag, since for some low is the pass. Without a threshold, its score."""
    passed, score = metric.get("success"), metric.get("score")
    if metric.get("error") or (passed is None and score is None):
        return NOT_SCORED
    if not (is_number(score) if passed is None else isinstance(passed, bool)):
        return UNREADABLE
    return {
        "status": "ok",
        "label": score if passed is None else pass_or_fail(passed),
        "score": score if is_number(score) else None,
        "reasoning": metric.get("reason"),
        "cost": metric.get("evaluationcost") or None,
    }
