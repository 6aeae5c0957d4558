"""promptfoo's `results.json`. Each model-graded assertion is a criterion."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from judgekit.data.importers.export import Export, Row, first_record, slices_of
from judgekit.schema.errors import name_some

_GRADED = ("llm-rubric", "g-eval", "factuality", "model-graded", "answer-relevance", "context-")
_COMPARING = ("select-best", "max-score")
_ID_VARIABLES = ("id", "item_id", "case_id", "test_id")
_UNREADABLE = ("Could not extract JSON", "llm-rubric produced malformed")
_FAILED = ("API call error:", "API error:")


def recognises(document: Any) -> bool:
    return {"testCase", "promptIdx"} <= first_record(_results(document)).keys()


def _results(document: Any) -> Any:
    while isinstance(document, dict):
        document = document.get("results")
    return document


def read(document: Any) -> Export:
    export = Export("promptfoo")
    results = _results(document)
    kinds = {_kind(part) for result in results for part in _assertions(result.get("gradingResult"))}
    kept = {kind for kind in kinds if kind.startswith(_GRADED)} or kinds.difference(_COMPARING)
    systems = _systems(results)
    seen: dict[str, int] = defaultdict(int)
    for result in results:
        test, system = _test_id(result), systems[result["promptIdx"]]
        id_ = f"{test}/{system}" if len(systems) > 1 else test
        # With --repeat each run has an output of its own, and so is an item of its own.
        seen[id_] += 1
        id_ += f"#{seen[id_]}" if seen[id_] > 1 else ""
        export.items.append(_item(result) | {"id": id_, "group": test, "model": system})
        export.other_names.extend((id_, *pair) for pair in _other_names(result))
        export.verdicts.extend({"id": id_} | verdict for verdict in _verdicts(result, kept))
    if len(systems) > 1:
        export.notes.append(f'an id is the test and its system, as in "{export.items[0]["id"]}".')
    if not any(map(_test_name, results)):
        export.notes.append("its tests have no id or description, so they are numbered from 1.")
    if kinds - kept:
        export.notes.append(
            f"left out {name_some(sorted(kinds - kept))}: not a judge's verdict on one output."
        )
    return export


def _systems(results: list[Row]) -> dict[int, str]:
    """A name for each column of promptfoo's table: the provider, and the prompt if need be."""
    names = {result["promptIdx"]: _provider(result.get("provider")) or "" for result in results}
    if len(set(names.values())) == len(names):
        return names
    return {place: f"{name}/prompt-{place + 1}" for place, name in names.items()}


def _provider(provider: Any) -> str | None:
    if isinstance(provider, dict):
        return provider.get("label") or provider.get("id") or _provider(provider.get("text"))
    return provider if isinstance(provider, str) else None


def _test_id(result: Row) -> str:
    return _test_name(result) or str(result["testIdx"] + 1)


def _test_name(result: Row) -> str:
    test = result["testCase"]
    given = {**(test.get("metadata") or {}), **(result.get("vars") or {})}
    ids = [given[name] for name in _ID_VARIABLES if given.get(name) is not None]
    return str(ids[0] if ids else test.get("description") or "")


def _other_names(result: Row) -> Iterator[tuple[str, Any]]:
    yield from (("id", _test_id(result)), ("id", result.get("id")))
    yield from (
        ("description", result["testCase"].get("description")),
        ("testIdx", result["testIdx"]),
    )
    provider = result.get("provider")
    name = (provider.get("id") if isinstance(provider, dict) else provider) or ""
    # The results call `openai:chat:gpt-4o` of the configuration `openai:gpt-4o`.
    vendor, _, model = name.partition(":")
    for spelling in (_provider(provider), name, model, f"{vendor}:chat:{model}"):
        yield "model", spelling


def _item(result: Row) -> Row:
    variables, latency = result.get("vars") or {}, result.get("latencyMs")
    return {
        **slices_of(result["testCase"].get("metadata")),
        **{name: value for name, value in variables.items() if name not in _ID_VARIABLES},
        "input": (result.get("prompt") or {}).get("raw"),
        "output": (result.get("response") or {}).get("output"),
        "cost": result.get("cost") or None,  # promptfoo writes 0 where it knows no price
        "latency": None if latency is None else latency / 1000,
    }


def _assertions(grading: Row | None) -> Iterator[Row]:
    """The single assertions' results. `success` mixes them all, and so does an assertion set."""
    for part in (grading or {}).get("componentResults") or []:
        if part.get("componentResults"):
            yield from _assertions(part)
        elif part.get("assertion"):
            yield part


def _kind(part: Row) -> str:
    return str(part["assertion"]["type"]).removeprefix("not-")


def _verdicts(result: Row, kept: set[str]) -> Iterator[Row]:
    test = result["testCase"]
    ungraded = [{"assertion": one} for one in test.get("assert") or [] if "type" in one]
    by_criterion = defaultdict(list)
    for part in list(_assertions(result.get("gradingResult"))) or ungraded:
        if _kind(part) in kept:
            assertion = part["assertion"]
            grader = assertion.get("provider") or (test.get("options") or {}).get("provider")
            key = assertion.get("metric") or assertion["type"], _provider(grader) or "promptfoo"
            by_criterion[key].append(part)
    for (criterion, judge), parts in by_criterion.items():
        used = [part["tokensUsed"] for part in parts if part.get("tokensUsed")]
        yield {
            "criterion": criterion,
            "judge": judge,
            **_outcome(parts),
            "reasoning": "\n".join(dict.fromkeys(part.get("reason") or "" for part in parts)),
            "input_tokens": sum(tokens.get("prompt", 0) for tokens in used) or None,
            "output_tokens": sum(tokens.get("completion", 0) for tokens in used) or None,
        }


def _outcome(parts: list[Row]) -> Row:
    """Assertions that share a metric must all pass. A grader's failure is stored as a fail."""
    for part in parts:
        reason = "" if part.get("pass") else str(part.get("reason"))
        if "pass" not in part or reason.startswith(_FAILED) or reason == "No output":
            return {"status": "error", "reason": "not_scored", "label": None}
        if (part.get("metadata") or {}).get("graderError") or reason.startswith(_UNREADABLE):
            return {"status": "invalid", "reason": "unreadable", "label": None}
    return {"status": "ok", "label": all(part["pass"] for part in parts)}
