"""Keeping the items that a judge is tested on out of its prompt."""

import pandas as pd

from judgekit.schema.rubric import Example, Rubric


def leaked_examples(rubric: Rubric, items: pd.DataFrame) -> list[tuple[int, str]]:
    """The place of each few-shot example that is one of the items, and that item's id."""
    if not rubric.examples:
        return []
    own_columns = [name for name in rubric.show if name not in ("context", "reference")]
    texts = pd.DataFrame({name: _plain(items[name]) for name in own_columns if name in items})
    leaked = []
    for place, example in enumerate(rubric.examples, start=1):
        same = items["id"] == example.id
        for swapped in (False, True) if len(texts.columns) else ():
            same |= (texts == _example_texts(example, tuple(texts.columns), swapped)).all(axis=1)
        if same.any():
            leaked.append((place, items["id"][same].iloc[0]))
    return leaked


def _example_texts(example: Example, columns: tuple[str, ...], swapped: bool) -> pd.Series:
    texts = _plain(pd.Series(example.texts(columns), dtype="str"))
    sides = {"output_a": "output_b", "output_b": "output_a"} if swapped else {}
    return texts.rename(sides).reindex(columns)


def _plain(texts: pd.Series) -> pd.Series:
    """Retyping an item with other spacing or case does not make it another."""
    return texts.fillna("").str.lower().str.replace(r"\s+", " ", regex=True).str.strip()
