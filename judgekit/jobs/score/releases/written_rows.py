"""Reading a baseline or the rows of `--out`, as any format or spreadsheet has left them."""

import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.releases.sides import label_codes
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import SET_ASIDE, STATUSES
from judgekit.schema.text_digest import TEXT_DIGEST

AGAIN = "Give the old outputs themselves with --against, or save their baseline again."
_DIGESTS = r"(\S+:[0-9a-f]{8}( |$))*"
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def typed_rows(table: pd.DataFrame, rubric: Rubric, name: str) -> pd.DataFrame:
    """The rows as `score` made them, from cells of text. A damaged cell is refused."""
    _check_verdicts(table, rubric, name)
    rows = table.mask(table == "")
    if TEXT_DIGEST in table:
        check_cells(table, TEXT_DIGEST, table[TEXT_DIGEST].str.fullmatch(_DIGESTS), name)
    for column in {"hard_case", "sampled", "out_of_scope"} & set(table):
        flags = table[column].str.casefold().map(_FLAGS)
        check_cells(table, column, flags.notna(), name)
        rows[column] = flags.astype(bool)
    for column in {"label_weight", "output_cost", "output_latency"} & set(table):
        numbers = pd.to_numeric(table[column].str.replace(",", "."), errors="coerce")
        check_cells(table, column, (numbers >= 0) | (table[column] == ""), name)
        rows[column] = numbers.astype(float)
    for column in {"cluster", "copy"} & set(table):
        rows[column] = pd.factorize(rows[column])[0]
    return rows


def _check_verdicts(table: pd.DataFrame, rubric: Rubric, name: str) -> None:
    check_cells(table, "status", table["status"].isin(STATUSES), name)
    for criterion in rubric.criteria:
        own = table[table["criterion"] == criterion.name]
        if own.empty:
            raise InputError(f'{name}: no row is about "{criterion.name}". {AGAIN}')
        check_cells(own, "id", ~own["id"].duplicated(), name, "comes twice")
        codes = label_codes(own["label"], criterion)
        on_scale = (codes != ABSENT) & (codes < len(criterion.labels))
        check_cells(own, "label", (own["status"] != "ok") | on_scale, name)
        if "raters_label" in own:
            rated = label_codes(own["raters_label"], criterion) != ABSENT
            check_cells(
                own, "raters_label", own["raters_label"].isin(["", *SET_ASIDE]) | rated, name
            )


def check_cells(
    table: pd.DataFrame, column: str, is_right: pd.Series, name: str, fault: str | None = None
) -> None:
    if not is_right.all():
        wrong, fault = table[column][~is_right], fault or f"is no {column} that score writes"
        raise InputError(
            f'{name}, {table.index.name} {wrong.index[0]}: "{wrong.iloc[0]}" {fault}. Restore the '
            f"file. {AGAIN}"
        )
