"""promptfoo's `results.json`. Each model-graded assertion is a criterion."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from judgekit.data.importers.export import (
    NOT_SCORED,
    UNREADABLE,
    Export,
    Row,
    first_record,
    is_number,
    pass_or_fail,
)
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
    kinds = {_kind(part) for result in results for part in _assertions(_graded(result))}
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
        variables = {k: v for k, v in (result.get("vars") or {}).items() if k not in _ID_VARIABLES}
        item = {"id": id_, "group": test, "model": system} | _item(result)
        export.add_item(item, result["testCase"].get("metadata"), variables)
        export.other_names.extend((id_, *pair) for pair in _other_names(result, test))
        export.verdicts.extend({"id": id_} | verdict for verdict in _verdicts(result, kept))
        ratings += [{"id": id_} | rating for rating in _ratings(result)]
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
    comment = (result.get("gradingResult") or {}).get("comment")
    return [
        {"label": pass_or_fail(part["pass"]), "note": part.get("comment") or comment}
        for part in _graded(result)
        if part.get("assertion") and _kind(part) == "human" and isinstance(part.get("pass"), bool)
    ]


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
        outcome = (
            unanswered[0] if unanswered else min(verdicts, key=lambda each: _rank(each["label"]))
        )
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
    latency = result.get("latencyMs")
    return {
        "input": (result.get("prompt") or {}).get("raw"),
        "output": (result.get("response") or {}).get("output"),
        "cost": result.get("cost") or None,  # promptfoo writes 0 where it knows no price
        "latency": None if latency is None else latency / 1000,
    }


def _graded(result: Row) -> list[Row]:
    """The results of a test's assertions. promptfoo lists a set's members again after the set."""

    def said(parts: list[Row]) -> list[object]:
        return [[part.get(key) for key in ("pass", "score", "reason")] for part in parts]

    parts = list((result.get("gradingResult") or {}).get("componentResults") or [])
    for place, part in enumerate(parts, 1):
        members = part.get("componentResults") or []
        if said(parts[place : place + len(members)]) == said(members):
            del parts[place : place + len(members)]
    return parts


def _ungraded(assertions: list[Row]) -> list[Row]:
    """Results without an outcome, for a test that failed before it was graded."""
    return [
        {"assertion": one, "componentResults": _ungraded(one.get("assert") or [])}
        for one in assertions
        if "type" in one
    ]


def _assertions(parts: list[Row]) -> Iterator[Row]:
    """The single assertions' results, also those inside sets."""
    for part in parts:
        if part.get("componentResults"):
            yield from _assertions(part["componentResults"])
        elif part.get("assertion") and _kind(part) != "human":
            yield part


def _judgements(parts: list[Row], kept: set[str]) -> Iterator[tuple[str, Row]]:
    """Each criterion with a result on it. A set of judges' assertions may be one of its own."""
    for part in parts:
        members = list(_assertions([part]))
        own = (part.get("metadata") or {}).get("assertionSet") or part.get("assertion") or {}
        is_one = (
            own.get("type") == "assert-set"
            and (own.get("metric") or own.get("threshold") is not None)
            and {*map(_kind, members)} <= kept
        )
        if is_one and members:
            yield own.get("metric") or own["type"], part
        for member in members:
            metric = member["assertion"].get("metric")
            if _kind(member) in kept and (metric or not is_one):
                yield metric or member["assertion"]["type"], member


def _kind(part: Row) -> str:
    return str(part["assertion"]["type"]).removeprefix("not-")


def _verdicts(result: Row, kept: set[str]) -> Iterator[Row]:
    test = result["testCase"]
    graded = _graded(result)
    if not any(_assertions(graded)):
        graded = _ungraded(test.get("assert") or [])
    default = (test.get("options") or {}).get("provider")
    by_criterion = defaultdict(list)
    for criterion, part in _judgements(graded, kept):
        runners = (one["assertion"].get("provider") or default for one in _assertions([part]))
        judges = dict.fromkeys(_provider(runner) or "promptfoo" for runner in runners)
        by_criterion[criterion, "+".join(judges)].append(part)
    for (criterion, judge), parts in by_criterion.items():
        used = [part["tokensUsed"] for part in parts if part.get("tokensUsed")]
        reasons = (part.get("reason") or "" for part in _assertions(parts))
        yield {
            "criterion": criterion,
            "judge": judge,
            **_outcome(parts),
            "reasoning": "\n".join(dict.fromkeys(reasons)),
            "input_tokens": sum(tokens.get("prompt", 0) for tokens in used) or None,
            "output_tokens": sum(tokens.get("completion", 0) for tokens in used) or None,
        }


def _outcome(parts: list[Row]) -> Row:
    """Assertions that share a metric must all pass. A grader's failure is stored as a fail."""
    for part in _assertions(parts):
        reason = "" if part.get("pass") and not _is_forced(part) else str(part.get("reason"))
        if "pass" not in part or reason.startswith(_FAILED) or reason == "No output":
            return NOT_SCORED
        if (part.get("metadata") or {}).get("graderError") or reason.startswith(_UNREADABLE):
            return UNREADABLE
    labels, scores = [*map(_label, parts)], [part.get("score", "") for part in parts]
    if None in labels:
        return UNREADABLE
    score = min(scores) if all(map(is_number, scores)) else None
    return {"status": "ok", "label": min(labels, key=_rank), "score": score}


def _is_forced(part: Row) -> bool:
    """With `weight: 0`, promptfoo writes a pass whatever the grader said."""
    weight = (part.get("assertion") or {}).get("weight")
    return weight == 0 and part.get("pass") is True and not part.get("componentResults")


def _label(part: Row) -> Any:
    """Pass or fail, or the score of a forced pass where nothing says which scores pass."""
    if not _is_forced(part):
        return pass_or_fail(part["pass"]) if isinstance(part.get("pass"), bool) else None
    score, assertion = part.get("score"), part["assertion"]
    if not is_number(score):
        return None
    if is_number(assertion.get("threshold")) and not assertion["type"].startswith("not-"):
        return pass_or_fail(score >= assertion["threshold"])
    return pass_or_fail(score == 1) if score in (0, 1) else score


def _rank(label: Any) -> int:
    """A fail decides several outcomes, and a bare score leaves them open."""
    return {"fail": 0, "pass": 2}.get(label, 1)
