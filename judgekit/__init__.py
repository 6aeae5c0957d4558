"""Validate an LLM judge against human labels, audit it for drift, and score with it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.api import audit, score, validate
    from judgekit.results import Audit, Scores, Validation, load_run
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
    "load_run",
    "score",
    "validate",
]

_MODULES = {
    "api": ("audit", "score", "validate"),
    "results": ("Audit", "Scores", "Validation", "load_run"),
    "schema.calling": ("Observer",),
    "schema.errors": ("IncompleteError", "InputError", "JudgekitError"),
    "schema.estimate": ("Estimate",),
    "schema.judge": ("Judge",),
    "schema.rubric": ("Rubric",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `judgekit --help` loads no pandas."""
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"judgekit.{module}"), name)
        raise AttributeError(f"module 'judgekit' has no attribute '{name}'")
