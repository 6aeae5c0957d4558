"""Repeated trials of one task, which are a group."""

import re

import pandas as pd

_NUMBER = r"([-_]?(id|idx|index|no|num|number))?"
REPEAT = re.compile(
    rf"(judge_)?(repeat|rep|repetition|replicate|run|epoch|seed|iteration){_NUMBER}"
)
"""The header of a column that most likely numbers a judge's runs on one item."""
TRIAL = re.compile(rf"(trial|attempt|rollout|episode|sample|generation){_NUMBER}")
"""Likewise for a system's attempts at one task."""
WORKER = re.compile(r"(worker|user|annotator|rater|reviewer|labell?er|expert|coder)_?(id|name)?")
"""Likewise for who rated."""
TASK = re.compile(
    r"(metadata\.)?((task|problem|question|instance|scenario|prompt|query|hit)[-_]?(id|idx|index|name)"
    r"|task|problem|scenario|qid|original_id)"
)
# Without numbered trials, a value on more than this share of the items is a kind of task.
_LARGEST_TASK = 0.1
_FEWEST_TASKS = 5


def task_column(items: pd.DataFrame) -> str | None:
    """The column that names the tasks, where they repeat and nothing else groups their items."""
    if "group" in items:
        return None
    trials = [name for name in items.columns if TRIAL.fullmatch(name) or REPEAT.fullmatch(name)]
    tasks = [name for name in items.columns if TASK.fullmatch(name)]
    workers = [n for n in items.columns if WORKER.fullmatch(n) and not n.startswith("user")]
    numbering = [*trials, *workers]
    others = [n for n in items.columns if numbering and n.endswith("_id") and n not in numbering]
    for name in dict.fromkeys([*tasks, *others]):
        sizes = items[name].value_counts()
        if len(sizes) < _FEWEST_TASKS or sizes.max() < 2:
            continue
        counters = [each for each in trials if 1 < items[each].nunique() <= sizes.max()] + workers
        keys = [name, *counters, *(["model"] if "model" in items else [])]
        is_numbered = bool(counters) and not items.duplicated(keys).any()
        if not (is_numbered or (name in tasks and sizes.max() <= _LARGEST_TASK * len(items))):
            continue
        # Items that share an input are a group already.
        if "input" not in items or items.groupby(name)["input"].nunique().ne(1).any():
            return name
    return None
