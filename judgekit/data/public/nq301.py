"""NQ301: answers to 301 questions, with up to three raters and two judges' replies."""

import csv
import json
from collections.abc import Mapping
from pathlib import Path

from judgekit.data.importers.export import Export

_JUDGES = ("text-davinci-003", "gpt-4")
_GOLD = "model_outputs/NQ301_text-davinci-003_zeroshot.jsonl"
_LABELS = {"yes": "pass", "no": "fail"}
_SHORT_WORDS = 5


def convert(files: Mapping[str, Path]) -> Export:
    tables = Export("NQ301")
    gold = map(json.loads, files[_GOLD].read_bytes().splitlines())
    references = {_plain(row["question"]): " | ".join(row["answer"]) for row in gold}
    judged = {judge: _rows(files[f"NQ301_{judge}.tsv"]) for judge in _JUDGES}
    for place, row in enumerate(_rows(files["NQ301_human.tsv"])):
        id_, answer = f"nq-{place:04}", row["Model answer"]
        tables.items.append(
            {
                "id": id_,
                "input": row["Question"],
                "output": answer,
                "reference": references[_plain(row["Question"])],
                "group": f"q{int(row['id']):03}",
                "answer_length": "long" if len(answer.split()) > _SHORT_WORDS else "short",
            }
        )
        tables.labels.extend(
            {"id": id_, "rater": f"r{rater}", "label": _LABELS[_plain(label)]}
            for rater in (1, 2, 3)
            if (label := row[f"annotator{rater}"])
        )
        for judge, calls in judged.items():
            # One file has no tab between question and answer; one row is about another answer.
            _, *about, label, raw = (cell for cell in calls[place].values() if cell is not None)
            if "".join(about) == row["Question"] + answer:
                tables.verdicts.append(
                    {"id": id_, "judge": judge, "label": _LABELS.get(_plain(label)), "raw": raw}
                )
    return tables


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _plain(text: str) -> str:
    return text.strip().lower().rstrip("?")
