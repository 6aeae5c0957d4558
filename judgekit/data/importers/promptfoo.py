"""promptfoo's `results.json`. Each model-graded assertion is a criterion."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from judgekit.data.importers.export import Export, Row, first_record, slices_of
from judgekit.schema.errors import name_some
from judgekit.schema.tables import DEFAULT_CRITERION

_GRADED = (
    *("llm-rubric", "agent-rubric", "search-rubric", "g-eval", "factuality", "model-graded"),
    *("answer-relevance", "conversation-relevance", "context-", "trajectory:goal-success"),
)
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
    numbers = _test_numbers(results, _repeats(document))
    seen: Counter[str] = Counter()
    ratings = []
    for result in sorted(results, key=lambda result: result["testIdx"]):
        test = _test_name(result) or str(numbers[result["testIdx"]])
        system = systems[result["promptIdx"]]
        id_ = f"{test}/{system}" if len(systems) > 1 else test
        # With --repeat each run has an output of its own, and so is an item of its own.
        seen[id_] += 1
        id_ += f"#{seen[id_]}" if seen[id_] > 1 else ""
        export.items.append(_item(result) | {"id": id_, "group": test, "model": system})
        export.other_names.extend((id_, *pair) for pair in _other_names(result, test))
        export.verdicts.extend({"id": id_} | verdict for verdict in _verdicts(result, kept))
        ratings += [{"id": id_, "label": part["pass"]} for part in _ratings(result)]
    if ratings:
        _add_ratings(export, ratings)
    if again := [id_ for id_ in seen if seen[id_] > 1]:
        export.notes.append(
            f'each run of a test is an item: "{again[0]}" is the first, "{again[0]}#2" the second.'
        )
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


def _repeats(document: Any) -> int:
    run = document if isinstance(document, dict) else {}
    config = run.get("config") or {}
    places = (
        run.get("runtimeOptions"),
        config.get("evaluateOptions"),
        config.get("commandLineOptions"),
    )
    return next((int(each["repeat"]) for each in places if each and each.get("repeat")), 1)


def _test_numbers(results: list[Row], repeats: int) -> dict[int, int]:
    """For each `testIdx`, its test's number from 1. `--repeat` gives each run a `testIdx`."""
    tests: dict[int, str] = {}
    for result in sorted(results, key=lambda result: result["testIdx"]):
        places = (result, result.get("metadata") or {}, result["testCase"].get("metadata") or {})
        groups = [each["repeatGroupId"] for each in places if each.get("repeatGroupId") is not None]
        # Older releases write no group, but the same test again.
        alike = (result["testCase"], result.get("vars")) if repeats > 1 else result["testIdx"]
        tests.setdefault(result["testIdx"], str(groups[0] if groups else alike))
    numbers = {test: number for number, test in enumerate(dict.fromkeys(tests.values()), 1)}
    is_repeated = len(numbers) < len(tests)
    return {index: numbers[test] if is_repeated else index + 1 for index, test in tests.items()}


def _ratings(result: Row) -> list[Row]:
    """What a person said of the output in promptfoo's viewer."""
    parts = (result.get("gradingResult") or {}).get("componentResults") or []
    return [part for part in parts if part.get("assertion") and _kind(part) == "human"][-1:]


def _add_ratings(export: Export, ratings: list[Row]) -> None:
    """A rating is of the whole output, so several criteria are compared with it together."""
    criteria = {verdict["criterion"] for verdict in export.verdicts}
    criterion = criteria.pop() if len(criteria) == 1 else DEFAULT_CRITERION
    export.labels.extend(rating | {"criterion": criterion} for rating in ratings)
    export.notes.append(
        "ratings from its viewer are labels. Corrections alone are no random sample."
    )
    if not criteria or criterion in criteria:
        return
    judges = {verdict["judge"] for verdict in export.verdicts}
    judge = judges.pop() if len(judges) == 1 else "promptfoo"
    by_item = defaultdict(list)
    for verdict in export.verdicts:
        by_item[verdict["id"]].append(verdict)
    for id_, verdicts in by_item.items():
        unanswered = [verdict for verdict in verdicts if verdict["status"] != "ok"]
        outcome = unanswered[0] if unanswered else min(verdicts, key=lambda each: each["label"])
        told = {key: outcome.get(key) for key in ("status", "reason", "label", "reasoning")}
        export.verdicts.append({"id": id_, "criterion": criterion, "judge": judge} | told)
    export.notes.append(f'"{criterion}" is a pass where all its model-graded assertions are.')


def _test_name(result: Row) -> str:
    test = result["testCase"]
    given = {**(test.get("metadata") or {}), **(result.get("vars") or {})}
    ids = [given[name] for name in _ID_VARIABLES if given.get(name) is not None]
    return str(ids[0] if ids else test.get("description") or "")


def _other_names(result: Row, test: str) -> Iterator[tuple[str, Any]]:
    yield from (("id", test), ("id", result.get("id")))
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
        elif part.get("assertion") and _kind(part) != "human":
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
            runner = assertion.get("provider") or (test.get("options") or {}).get("provider")
            key = assertion.get("metric") or assertion["type"], _provider(runner) or "promptfoo"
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
