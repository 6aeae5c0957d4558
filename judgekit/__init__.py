"""Validate an LLM judge against human labels, audit it for drift, and score with it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.api import Audit, Scores, Validation, audit, score, validate
    from judgekit.schema.calling import Observer
    from judgekit.schema.errors import IncompleteError, InputError, JudgekitError
    from judgekit.schema.estimate import Estimate
    from judgekit.schema.judge import Judge
    from judgekit.schema.rubric import Rubric

__version__ = "0.1.0"
__all__ = [
    "Audit",
    "Estimate",
    "IncompleteError",
    "InputError",
    "Judge",
    "JudgekitError",
    "Observer",
    "Rubric",
    "Scores",
    "Validation",
    "audit",
    "score",
    "validate",
]

_SCHEMA_MODULES = {
    "Estimate": "estimate",
    "IncompleteError": "errors",
    "InputError": "errors",
    "Judge": "judge",
    "JudgekitError": "errors",
    "Observer": "calling",
    "Rubric": "rubric",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `judgekit --help` loads no pandas."""
        if name not in __all__:
            raise AttributeError(f"module 'judgekit' has no attribute '{name}'")
        module = f"schema.{_SCHEMA_MODULES[name]}" if name in _SCHEMA_MODULES else "api"
        return getattr(import_module(f"judgekit.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
