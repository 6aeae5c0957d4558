"""The names that people and tools give to columns."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from judgekit.data.advice import UNUSED, AmbiguousInputError, Suggestion, column_flag
from judgekit.options import several
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.tables import ADJUDICATOR, plain_header


def _table(**others: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(words.split()) for name, words in others.items()}


def _side(letter: str, number: int) -> str:
    stems = ("output", "response", "answer", "completion")
    return " ".join(f"{stem}_{letter} {stem}_{number} {stem}{number}" for stem in stems)


ID_NAMES = _table(id="case_id item_id example_id sample_id test_id record_id row_id uid uuid")
LAST_RESORT_ID_NAMES = _table(id="trace_id traceid")
ITEM_NAMES = _table(
    input="prompt question query instruction user_input",
    output="response answer reply completion actual_output model_output model_answer prediction",
    output_a=_side("a", 1),
    output_b=_side("b", 2),
    reference="expected expected_output expected_answer reference_answer gold_answer "
    "ground_truth target ideal",
    context="contexts passages documents retrieved_contexts retrieval_context",
    messages="conversation transcript chat",
    model="model_name system_name",
    model_a="model_1",
    model_b="model_2",
    group="group_id",
    split="",
    risk="",
    hard_case="",
    cost="cost_usd",
    latency="latency_s latency_seconds",
    timestamp="",
    link="trace_url trace_link",
)
LABEL_NAMES = _table(
    label="verdict rating grade score judgment judgement annotation preference winner",
    criterion="metric dimension aspect",
)
RATER_NAMES = _table(
    rater="annotator labeler labeller reviewer rater_id annotator_id labelled_by labeled_by"
)
CALL_NAMES = _table(
    judge="judge_name judge_model grader",
    order="",
    repeat="epoch",
    status="",
    raw="raw_reply raw_response",
    reasoning="explanation rationale critique",
    input_tokens="prompt_tokens",
    output_tokens="completion_tokens",
    cost="cost_usd",
    latency="latency_s latency_seconds",
)
_NAMES = ID_NAMES | ITEM_NAMES | LABEL_NAMES | RATER_NAMES | CALL_NAMES
_USUAL = {other: name for name, others in _NAMES.items() for other in (name, *others)}

# A column of a wide table: `human`, `human_2`, `rater3`, `judge_gpt-4o`.
WIDE = re.compile(
    r"(?P<side>human|rater|annotator|judge|llm[-_]judge)(?:[-_.:]+|(?=\d)|$)(?P<rest>.*)", re.S
)
# The probability of a label: `p:pass`, `p_pass`, `p4`.
PROBABILITY = re.compile(r"(?:p:|p_|prob_|p(?=\d))(.+)")
# The last word of a header such as `judge_gpt_reasoning`, and the long table's column for it.
WIDE_FIELDS = {
    **dict.fromkeys(("label", "verdict", "score", "rating", "grade"), "label"),
    **dict.fromkeys(("reasoning", "reason", "explanation", "rationale", "critique"), "reasoning"),
    **dict.fromkeys(("note", "notes", "comment", "comments", "feedback"), "reasoning"),
    **dict.fromkeys(("id", "name", "model"), "name"),
    **{name: name for name in ("raw", "status", "cost", "latency", "confidence", "tags")},
}
JOINER = "+"
"""Between the headers of `--column id=A+B`, and between the parts of such an id."""


def words_of(header: str) -> list[str]:
    return re.findall(r"[^\W_]+", header)


def id_parts(header: str) -> list[str]:
    """The plain headers of `question_id + turn`."""
    return [part.strip("_") for part in plain_header(header).split(JOINER)]


def usual_name(header: str) -> str:
    """judgekit's name for a column with this plain header."""
    return _USUAL.get(header.replace("-", "_"), header)


def is_known(header: str, chosen: Collection[str] = ()) -> bool:
    """Whether judgekit or the user has a meaning for this header."""
    name = plain_header(header) if len(header) < 100 else ""
    return name in chosen or name.replace("-", "_") in _USUAL or bool(WIDE.fullmatch(name))


def wide_side(name: str) -> str | None:
    """`human` for `rater_2`, `judge` for `judge_gpt`, and `None` for any other name."""
    match = WIDE.fullmatch(name)
    if not match or (match["side"] in ("rater", "annotator") and not match["rest"]):
        return None
    return "judge" if match["side"].endswith("judge") else "human"


def read_choices(
    columns: Mapping[str, str | Sequence[str]], criteria: Iterable[str]
) -> tuple[dict[str, str], list[str]]:
    """`--column input=Frage` as {"input": "frage"}, and the headers that are to be left unused."""
    names = [*_NAMES, "chosen", "rejected", ADJUDICATOR, UNUSED, *map(plain_header, criteria)]
    given: dict[str, list[str]] = {}
    for name, headers in columns.items():
        given.setdefault(plain_header(name), []).extend(map(plain_header, several(headers)))
    unused, choices = given.pop(UNUSED, []), dict[str, str]()
    for name, headers in given.items():
        if name not in names and not WIDE.fullmatch(name):
            hint = did_you_mean(name, names) or " Write judgekit's name first: input=frage."
            raise InputError(f'--column: judgekit has no column named "{name}".{hint}')
        if both := [header for header in headers if header in unused]:
            raise InputError(f'--column: "{both[0]}" is named both {name} and unused. Keep one.')
        if len(set(headers)) < 2:
            choices |= dict.fromkeys([name], headers[0]) if headers else {}
        elif name in ("human", "judge"):
            choices |= {_one_of_several(name, header): header for header in headers}
        else:
            raise InputError(
                f'--column: {name} is given twice, as "{headers[0]}" and "{headers[-1]}". '
                "Keep one. Only human, judge and unused may name several columns."
            )
    return choices, unused


def _one_of_several(side: str, header: str) -> str:
    """The name of a wide table's column, for a rater or judge called as the header is."""
    name = header if wide_side(header) == side else f"{side}_{header}"
    return name if WIDE_FIELDS.get(name.rpartition("_")[2], "label") == "label" else f"{name}_label"


def choices_among(
    columns: Mapping[str, str | Sequence[str]], headers: Collection[object]
) -> dict[str, list[str]]:
    """Those of `--column` that are about a table with these headers."""

    def is_here(header: str) -> bool:
        return plain_header(header) in headers or all(h in headers for h in id_parts(header))

    found = {ours: [*filter(is_here, several(theirs))] for ours, theirs in columns.items()}
    return {ours: theirs for ours, theirs in found.items() if theirs}


def chosen_names(headers: Collection[str], choices: Mapping[str, str]) -> dict[str, str]:
    """The user's renamings that apply here. A column that is in their way steps aside."""
    renamed: dict[str, str] = {}
    for ours, theirs in choices.items():
        if theirs in headers and renamed.setdefault(theirs, ours) != ours:
            raise InputError(
                f'--column: "{theirs}" is named both {renamed[theirs]} and {ours}, and a column '
                "has one role. Keep one."
            )
    aside = [ours for ours in renamed.values() if ours in headers and ours not in renamed]
    for ours in aside:
        renamed[ours] = f"original_{ours}"
        while renamed[ours] in headers:
            renamed[ours] += "_"
    return renamed


def usual_names(
    headers: Collection[str], names: Mapping[str, tuple[str, ...]], where: str
) -> dict[str, str]:
    """The headers that are other names for columns that the table lacks."""
    renamed: dict[str, str] = {}
    for name, others in names.items():
        found = [header for header in headers if header.replace("-", "_") in (name, *others)]
        if name in found:
            continue
        if len(found) > 1:
            # Of two columns of labels, one may be the raters' and one the judge's.
            raise AmbiguousInputError(
                f'{where}: "{found[0]}" and "{found[1]}" could both be the {name} column.',
                [Suggestion(f'"{h}" is the {name}', {name: [h]}) for h in found if name != "label"],
                f"Choose one with {column_flag(name)}",
            )
        renamed |= dict.fromkeys(found, name)
    return renamed
