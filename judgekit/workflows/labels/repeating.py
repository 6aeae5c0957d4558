"""The command that repeats a stored run, with the labels of a new sheet."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from judgekit.data.settings import built_in_rubrics, load_rubric
from judgekit.schema.calling import CallOptions
from judgekit.schema.commands import command, option_words, without_options
from judgekit.schema.dataset import Sources
from judgekit.schema.runs import Manifest
from judgekit.schema.validation import JudgeResult, ValidationResult
from judgekit.store.files import from_here
from judgekit.store.runs import AnyResult, Run

_OF_A_SCORE = ("uncalibrated", "by", "against", "max_drop", "sample", "out")


def repeat_command(name: str, sources: Sources, on_dev: bool) -> str | None:
    """`None` where the run was cut short, or a part of it has no name."""
    manifest, result = Run.find(name).read_manifest(), _finished(name)
    if isinstance(result, ValidationResult):
        return _validation(result, manifest, sources, on_dev)
    return _score(manifest, sources) if result else None


def judge_options(manifest: Manifest | None) -> tuple[str, ...]:
    """The words that name a validation's best judge and its rubric, where they can."""
    result = _finished(manifest.run) if manifest else None
    judge = _best(result) if isinstance(result, ValidationResult) else None
    if judge is None or judge.options is None:
        return ()
    rubric = (word for pair in pairwise(judge.arguments) if pair[0] == "--rubric" for word in pair)
    return (*rubric, *judge.options)


def _finished(name: str) -> AnyResult | None:
    run = Run.find(name)
    return run.read_result() if run.has_result else None


def _best(result: ValidationResult) -> JudgeResult | None:
    return next((each for each in result.judges if each.judge == result.best), None)


def _validation(
    result: ValidationResult, manifest: Manifest, sources: Sources, on_dev: bool
) -> str | None:
    """Of its best judge, which is the one that the labels were to decide on."""
    judge = _best(result)
    if judge is None or judge.options is None or not judge.arguments:
        return None
    return command(
        "validate",
        *without_options(judge.arguments, "--human"),
        *option_words(human=sources.human),
        *judge.options,
        split="dev" if on_dev else None,
        by=manifest.options.get("by"),
        probe=manifest.options.get("probe"),
        name=manifest.options.get("name") if len(result.judges) == 1 else None,
    )


def _score(manifest: Manifest, sources: Sources) -> str | None:
    options: dict[str, Any] = manifest.options
    if manifest.certificate:
        judge: dict[str, object] | None = {"certificate": from_here(Path(manifest.certificate))}
        sources = replace(sources, threshold=None)
    else:
        judge = _uncertified(manifest)
    if judge is None or (sources.dataset is None) == (sources.items is None):
        return None
    calls = CallOptions(**{key: options[key] for key in CallOptions.model_fields if key in options})
    return command(
        "score",
        *replace(sources, dataset=sources.dataset or sources.items, items=None).arguments(),
        **judge,
        **{key: options.get(key) for key in _OF_A_SCORE},
        min=options.get("minimum"),
        **calls.model_dump(exclude_defaults=True),
    )


def _uncertified(manifest: Manifest) -> dict[str, object] | None:
    instrument = manifest.judges[0].instrument
    judge, rubric, named = instrument.judge, instrument.rubric, manifest.rubric_file
    if not named and rubric.name in built_in_rubrics() and load_rubric(rubric.name) == rubric:
        named = rubric.name
    name = manifest.options.get("judge") or (judge.is_plain and judge.model)
    if not name or (not named and any(each.question for each in rubric.criteria)):
        return None
    asked = instrument.model_dump(include={"orders", "repeats"})
    return {"judge": name, "rubric": named, **asked}
