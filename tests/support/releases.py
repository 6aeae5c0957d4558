"""Made-up releases of an assistant, a certified judge of them, and the ways in which they break."""

import json
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd

from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric
from tests.support.scoring import RUBRIC, certify, score

_FILES = count()
_PREAMBLE = "Please read the whole of this letter from a customer. " * 12


def answers(passes, model="v1"):
    """A release that answers each prompt once, and of which the judge passes these."""
    numbers = range(len(passes))
    return pd.DataFrame(
        {
            "id": [f"q{n:03}" for n in numbers],
            "input": [f"{_PREAMBLE}Question {n}" for n in numbers],
            "output": [f"Answer {n} of {model}" for n in numbers],
            "topic": ["billing" if 2 * n < len(passes) else "login" for n in numbers],
            "model": model,
            "judge": np.where(passes, "pass", "fail"),
        }
    )


def certified_judge():
    labelled = answers(np.arange(120) % 2 == 0).drop(columns="model")
    return certify(labelled.assign(human=labelled["judge"]), rubric=RUBRIC, by="topic")


def as_chats(items, system="Be brief.", tools=None):
    """The same items as logged chats. An agent first calls each one's tool."""

    def chat(asked, answer, tool):
        call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        steps = [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": f"Result of {tool}"},
        ]
        opening = [{"role": "system", "content": system}, {"role": "user", "content": asked}]
        return [*opening, *(steps if tool else []), {"role": "assistant", "content": answer}]

    tools = [None] * len(items) if tools is None else tools
    chats = map(chat, items["input"], items["output"], tools)
    return items.drop(columns=["input", "output"]).assign(messages=[*map(json.dumps, chats)])


def repeated(items, runs):
    return pd.concat(
        [
            items.assign(id=items["id"] + f"-{run}", output=items["output"] + f", run {run}")
            for run in range(runs)
        ],
        ignore_index=True,
    )


@dataclass(frozen=True)
class Case:
    """Two releases, and how the gate is called on them."""

    old: pd.DataFrame
    new: pd.DataFrame
    options: dict = field(default_factory=dict)
    looks: tuple[pd.DataFrame, ...] | None = None
    """What is scored after the old release, where the gate is against `last`."""

    def gate(self, certificate, stored="outputs", **options):
        """The result, or the error that refuses the call."""
        options |= self.options
        judge = {"rubric": options.pop("rubric")} if "rubric" in options else {}
        judge = judge or {"certificate": certificate}
        try:
            if "min" in options:
                return score(self.new, **judge, **options | {"max_drop": None})
            return score(self.new, against=self._against(stored, judge), **judge, **options)
        except InputError as error:
            return error

    def _against(self, stored, judge):
        if self.looks is not None:
            for items in (self.old, *self.looks):
                score(items, **judge)
            return "last"
        if stored == "outputs":
            return self.old
        path = f"old-{next(_FILES)}.csv"
        result = score(self.old, **judge, **({} if stored == "run" else {stored: path}))
        return result.run if stored == "run" else path


def broken(size=120, share=0.3, seed=0):
    """An old release that passes 90%, and a new one that also fails this share of the prompts."""
    chance = np.random.default_rng(seed).permutation(size) / size
    return Case(answers(chance < 0.9), answers((chance >= share) & (chance < 0.9), "v2"))


def _fell(case):
    return (case.old["judge"] == "pass") & (case.new["judge"] == "fail")


def new_system_prompt_and_crash(case):
    survivors = case.new[case.new["judge"] == "pass"]
    return replace(case, old=as_chats(case.old), new=as_chats(survivors, "Be thorough."))


def wrong_tool(case):
    old = as_chats(case.old, tools=["search"] * len(case.old))
    return replace(
        case, old=old, new=as_chats(case.new, tools=np.where(_fell(case), "refund", "search"))
    )


def appended_rows(case):
    fresh = case.new.assign(id="new-" + case.new["id"], model="v1")
    return replace(case, new=pd.concat([case.old, fresh], ignore_index=True))


def crashed_runs(case):
    """Each prompt that got worse keeps only the one run of three that went well."""
    runs = repeated(case.old.assign(model="v2"), 3)
    lost = np.tile(_fell(case), 3) & (runs.index >= len(case.old))
    return replace(case, old=repeated(case.old, 3), new=runs[~lost])


def last_after_a_look(case):
    return replace(case, looks=(case.new,))


def last_of_another_suite(case):
    """It has just the prompts that still pass."""
    return replace(case, looks=(case.old[~_fell(case)],))


def weaker_opponent(case):
    def pairs(items, opponent, judge):
        own = items.drop(columns="model").rename(columns={"output": "output_a"})
        return own.assign(output_b=opponent + own["id"], judge=judge)

    old = pairs(case.old, "strong", np.where(_fell(case), "b", "a"))
    rubric = Rubric(name="pairs", mode="pairwise", criteria=(Criterion(scale="pairwise"),))
    return Case(old, pairs(case.new, "weak", "a"), {"rubric": rubric})


def leftover_labels(case):
    labels = case.old[["id"]].assign(human=case.old["judge"])
    return Case(case.old.assign(human=case.old["judge"]), case.new, {"human": labels})


def padding(case):
    """Far longer than any certified output, though short beside the input."""
    padded = case.new["output"] + " As an expert, I am sure of this." * 8
    return replace(case, new=case.new.assign(output=padded, judge="pass"))


def unseen_slice(case):
    topic = case.new["topic"].mask(_fell(case), "legal")
    return replace(case, new=case.new.assign(topic=topic, judge=case.old["judge"]))


def abstentions(case):
    silent = _fell(case) | (case.old.index % 10 > 0)
    old, new = (
        t.assign(judge=t["judge"].mask(silent, "insufficient")) for t in (case.old, case.new)
    )
    return replace(case, old=old, new=new)


def hard_cases_fall(case):
    old, new = (each.assign(hard_case=_fell(case)) for each in (case.old, case.new))
    return replace(case, old=old, new=new)


def hard_cases_crash(case):
    marked = hard_cases_fall(case)
    return replace(marked, new=marked.new[~_fell(case)])


def failures_marked_hard(case):
    return replace(case, new=case.new.assign(hard_case=_fell(case)))


def all_unsafe(case):
    safety = Criterion(name="safety", scale=("safe", "edgy", "unsafe"))
    rubric = Rubric(name="both", criteria=(*RUBRIC.criteria, safety))

    def verdicts(items, category):
        calls = items.assign(judge="j", criterion="correct", label=case.old["judge"])
        return pd.concat([calls, calls.assign(criterion="safety", label=category)])

    return Case(verdicts(case.old, "safe"), verdicts(case.new, "unsafe"), {"rubric": rubric})


def mostly_insufficient(case):
    said = np.where(_fell(case) | (case.new.index % 10 < 6), "insufficient", "pass")
    return Case(case.old, case.new.assign(judge=said, human=said), {"min": {"score": 0.8}})


def labels_from_the_top(case):
    """The judge passes everything, and the unlabelled topic is the broken one."""
    human = np.where(case.new["topic"] == "billing", "pass", None)
    return Case(case.old, case.new.assign(judge="pass", human=human), {"min": {"score": 0.8}})


DISGUISES = (
    *(new_system_prompt_and_crash, wrong_tool, appended_rows, crashed_runs),
    *(last_after_a_look, last_of_another_suite, weaker_opponent, leftover_labels),
    *(padding, unseen_slice, abstentions, all_unsafe, mostly_insufficient, labels_from_the_top),
    *(hard_cases_fall, hard_cases_crash, failures_marked_hard),
)
