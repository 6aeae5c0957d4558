"""A judge whose replies are cached like a provider's, and whose model changes under its name."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.judging.backends.function import PythonFunction
from judgekit.schema.base import updated
from tests.support.project import right

JUDGE = "python:tests.support.changing:grade"


@dataclass
class Model:
    kind: str = "right"
    noise: float = 0.0
    one_in: int = 10
    calls: int = 0
    name: str | None = None
    on_call: dict = field(default_factory=dict)
    """What happens just before the call of each number."""
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def passes(self, item):
        number = int(item["input"].split()[0])
        return {
            "right": right(item),
            "lenient": True,
            "reversed": not right(item),
            "other": right(item) != (number % self.one_in == 1),  # changed, and still good
        }[self.kind] != (self.rng.random() < self.noise)


MODEL = Model()


def grade(item):
    MODEL.calls += 1
    MODEL.on_call.pop(MODEL.calls, lambda: None)()
    return MODEL.passes(item)


def serve(monkeypatch):
    """A new model behind `JUDGE`, whose code has one version for good."""
    MODEL.__init__()
    reply = PythonFunction._reply
    monkeypatch.setattr(PythonFunction, "identity", "unchanged")
    monkeypatch.setattr(
        PythonFunction, "_reply", lambda *given: updated(reply(*given), served_model=MODEL.name)
    )
    return MODEL


def edit(path, change):
    fields = json.loads(Path(path).read_text())
    change(fields)
    Path(path).write_text(json.dumps(fields))
