"""The guides' example, simulated: a shop's support assistant, its raters and its judges."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random

import pandas as pd

from tests.support.endpoint import verdict

GOODS = ["kettle", "toaster", "blender", "lamp", "rug", "teapot", "mirror"]
TOPICS = {
    "returns": ("Can I return the {} from order {}?", "Yes, within 30 days"),
    "shipping": ("When will the {} from order {} arrive?", "In about a week"),
    "warranty": ("Is the {} from order {} under warranty?", "Yes, for two years"),
}
EVASIVE, WRONG_POLICY = "Thanks for getting in touch!", "We refund it at any time"
NOTES = {"evasion": "Polite, but gives no answer.", "wrong policy": "Promises a refund for ever."}


def chance(*keys):
    """A number from 0 to 1 that depends on nothing but the keys."""
    return Random(repr(keys)).random()


def replies(orders, evasive=0.2, wrong=0.2, runs=(0,)):
    """The assistant's replies about these orders, with about these shares of each fault."""
    rows = []
    for run, order in product(runs, orders):
        topic, good = [*TOPICS][order % len(TOPICS)], GOODS[order % len(GOODS)]
        question, answer = TOPICS[topic]
        # Most prompts go the same way in every run.
        lot = chance(order, run if chance(order, run, "varies") < 0.1 else "usual")
        if lot < evasive:
            answer = EVASIVE
        elif lot > 1 - wrong:
            answer = WRONG_POLICY
        greeting = ["Hello", "Hi", "Good day", "Hi there", "Hey"][run % 5]
        output = f"{greeting}. {answer} (order {order})."
        rows.append(
            (
                f"t{order}-{run}" if len(runs) > 1 else f"t{order}",
                question.format(good, order),
                output,
                topic,
            )
        )
    return pd.DataFrame(rows, columns=["id", "input", "output", "topic"])


def traffic(days_ago, a_day, **faults):
    """Replies with a timestamp, so many on each of these days."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [day for day in days_ago for _ in range(a_day)]
    orders = [9000 - day * a_day - at % a_day for at, day in enumerate(days)]
    times = [(today - timedelta(day)).isoformat() for day in days]
    return replies(orders, **faults).assign(timestamp=times)


def problem(text):
    """The tag that a rater would give."""
    return "evasion" if EVASIVE in text else "wrong policy" if WRONG_POLICY in text else None


def rate(text, criterion="helps"):
    """The label that a rater would give."""
    found = problem(text)
    if criterion.startswith("free_of_"):
        return "fail" if criterion == f"free_of_{found}".replace(" ", "_") else "pass"
    return "fail" if found else "pass"


class Models:
    """A script for `Endpoint`. The small model misses wrong policies unless it is told ours."""

    def __init__(self):
        self.has_drifted = False

    def __call__(self, seen):
        prompt, model = seen.text, seen.body["model"]
        if '{"guidelines":' in prompt:
            return json.dumps({"guidelines": ["A refund has a time limit."]})
        output = re.findall(r"<output>(.*?)</output>", prompt, re.S)[-1].strip()
        asked = re.search(r'this problem: "(.*?)"', prompt)
        label = rate(output, f"free_of_{asked[1]}".replace(" ", "_") if asked else "helps")
        is_small = model.endswith("mini")
        misses = 0 if "time limit" in prompt else 0.55 if "Our policy" in prompt else 1
        if is_small and problem(output) == "wrong policy" and chance(output) < misses:
            return verdict("pass", "It answers the question directly.")
        if self.has_drifted and is_small and chance(output, "drift") < 0.6:
            return verdict("pass", "It is courteous.")
        if chance(output, model) < 0.02:
            label = "pass" if label == "fail" else "fail"
        return verdict(label, "It answers the question." if label == "pass" else "It is no help.")
