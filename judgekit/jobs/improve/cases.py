"""Dev items as a prompt may learn from them: blinded, with what the raters and the judge said."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import outcomes
from judgekit.judging.blinding.masking import blind
from judgekit.judging.prompts.present import present
from judgekit.schema.media import MARKER
from judgekit.schema.rubric import Example, Rubric
from judgekit.schema.tables import NAME_COLUMNS, TEXT_COLUMNS

_MOST_CASES = 300
_EXAMPLES = 4
_LONGEST_EXAMPLE = 2000


@dataclass(frozen=True)
class Case:
    """One item on one criterion."""

    texts: dict[str, str]
    criterion: str
    reference: str
    is_unanimous: bool
    note: str
    """From the raters who gave the reference."""
    verdict: str | None = None
    """The judge's label, or its status."""
    reasoning: str = ""

    @property
    def is_error(self) -> bool:
        return self.verdict != self.reference

    @property
    def length(self) -> int:
        return sum(map(len, self.texts.values()))


def read_cases(
    labelled: LabelledItems,
    comparisons: Sequence[Comparison] | None,
    labels: pd.DataFrame,
    rubric: Rubric,
) -> list[Case]:
    """The dev cases, whatever the file's order. Without a judge, each counts as an error."""
    columns = [name for name in ("id", *rubric.show, *NAME_COLUMNS) if name in labelled.items]
    notes = _notes(labels)
    cases = []
    for place, criterion in enumerate(labelled.criteria):
        found, names = labelled.references[criterion.name], outcomes(criterion)
        judged = comparisons[place] if comparisons else None
        reasons = _reasons(judged) if judged else {}
        for row in labelled.rows[found.code[labelled.rows] >= 0][:_MOST_CASES].tolist():
            item = {str(k): str(v) for k, v in labelled.items[columns].iloc[row].dropna().items()}
            reference = names[found.code[row]]
            note = {"note": notes.get((item["id"], criterion.name, reference), "")}
            systems = [item[name] for name in NAME_COLUMNS if name in item]
            cases.append(
                Case(
                    texts=present(item, rubric, [""], Counter())[""],
                    criterion=criterion.name,
                    reference=reference,
                    is_unanimous=bool(np.count_nonzero(found.votes[row]) <= 1),
                    note=blind(note, systems, rubric.blinding, Counter())["note"],
                    verdict=names[judged.verdicts.code[row]] if judged else None,
                    reasoning=reasons.get(row, ""),
                )
            )
    return cases


def worked_examples(cases: Sequence[Case]) -> tuple[Example, ...]:
    """For each criterion on which the judge errs, short cases that the raters agree on.

    Labels take turns, so that the examples teach no leaning, and within a label errors come first.
    """
    usable = [
        case
        for case in cases
        if case.is_unanimous
        and 0 < case.length <= _LONGEST_EXAMPLE
        and not any(map(MARKER.search, case.texts.values()))
    ]
    usable.sort(key=lambda case: (not case.is_error, not case.note, case.length))
    examples = []
    for criterion in dict.fromkeys(case.criterion for case in usable if case.is_error):
        by_label: dict[str, list[Case]] = {}
        for case in (case for case in usable if case.criterion == criterion):
            by_label.setdefault(case.reference, []).append(case)
        in_turns = [case for turn in zip_longest(*by_label.values()) for case in turn if case]
        examples += [_example(case) for case in in_turns[:_EXAMPLES]]
    return tuple(examples)


def _example(case: Case) -> Example:
    texts = {name: text for name, text in case.texts.items() if text}
    own = {name: texts.pop(name) for name in list(texts) if name not in TEXT_COLUMNS}
    given = {"criterion": case.criterion, "label": case.reference, "reasoning": case.note}
    return Example.model_validate({**texts, "columns": own, **given})


def _notes(labels: pd.DataFrame) -> dict[tuple[str, ...], str]:
    if "note" not in labels:
        return {}
    noted = labels[["id", "criterion", "label", "note"]].dropna().astype("str")
    return {tuple(key): note for *key, note in noted.to_numpy().tolist()}


def _reasons(comparison: Comparison) -> dict[int, str]:
    """The judge's reasoning by row, from calls that showed a pair's sides as the item has them."""
    calls = comparison.verdicts.calls
    told = calls[calls["order"] != "ba"].reindex(columns=["item", "reasoning"]).dropna()
    return dict(zip(told["item"], told["reasoning"], strict=True))
