"""A small dataset of sums, whose right labels a judge can work out from the text alone."""

from pathlib import Path

import pandas as pd

RUBRIC = """\
name: sums
show: [input, output]
criteria:
  - name: correct
    question: Is the sum right?
"""


def sums(count=120, first=0):
    """Every third answer is wrong."""
    numbers = range(first, first + count)
    return pd.DataFrame(
        {
            "id": [f"s{n}" for n in numbers],
            "input": [f"{n} + 1" for n in numbers],
            "output": [f"It is {n + 1 + (n % 3 == 0)}." for n in numbers],
            "parity": ["even" if n % 2 == 0 else "odd" for n in numbers],
            "human": ["fail" if n % 3 == 0 else "pass" for n in numbers],
        }
    )


def write_sums(folder="sums", count=120, rubric=RUBRIC):
    folder, table = Path(folder), sums(count)
    folder.mkdir(exist_ok=True)
    table.drop(columns="human").to_csv(folder / "items.csv", index=False)
    table[["id"]].assign(label=table["human"]).to_csv(folder / "human.csv", index=False)
    (folder / "rubric.yaml").write_text(rubric)
    (folder / "dataset.yaml").write_text("rubric: rubric.yaml\n")
    return folder


def right(item):
    if "+" not in item["input"]:
        return "insufficient_evidence"
    return f"is {int(item['input'].split()[0]) + 1}." in item["output"]


def lenient(item):
    return True


def over_http(judge):
    """A script for `Endpoint` that answers as the function `judge` would."""
    from tests.support.endpoint import verdict

    def reply(seen):
        prompt = seen.body["messages"][-1]["content"]
        item = {
            n: prompt.split(f"<{n}>")[1].split(f"</{n}>")[0].strip() for n in ("input", "output")
        }
        return verdict("pass" if judge(item) else "fail")

    return reply
