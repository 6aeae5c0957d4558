"""Validate an LLM judge against human labels, audit it for drift, and score with it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.api import audit, history, improve, load_judge, monitor, score, validate
    from judgekit.jobs.serving.judge import CertifiedJudge
    from judgekit.jobs.serving.verdict import Verdict
    from judgekit.results import (
        Audit,
        History,
        Improvement,
        Monitoring,
        Scores,
        Validation,
        load_run,
    )
    from judgekit.schema.calling import Observer
    from judgekit.schema.errors import CertificateError, IncompleteError, InputError, JudgekitError
    from judgekit.schema.estimate import Estimate
    from judgekit.schema.judge import Judge
    from judgekit.schema.rubric import Rubric

__version__ = "0.2.0"
__all__ = [
    "Audit",
    "CertificateError",
    "CertifiedJudge",
    "Estimate",
    "History",
    "Improvement",
    "IncompleteError",
    "InputError",
    "Judge",
    "JudgekitError",
    "Monitoring",
    "Observer",
    "Rubric",
    "Scores",
    "Validation",
    "Verdict",
    "audit",
    "history",
    "improve",
    "load_judge",
    "load_run",
    "monitor",
    "score",
    "validate",
]

_MODULES = {
    "api": ("audit", "history", "improve", "load_judge", "monitor", "score", "validate"),
    "results": (
        "Audit",
        "History",
        "Improvement",
        "Monitoring",
        "Scores",
        "Validation",
        "load_run",
    ),
    "schema.calling": ("Observer",),
    "schema.errors": ("CertificateError", "IncompleteError", "InputError", "JudgekitError"),
    "schema.estimate": ("Estimate",),
    "schema.judge": ("Judge",),
    "schema.rubric": ("Rubric",),
    "jobs.serving.verdict": ("Verdict",),
    "jobs.serving.judge": ("CertifiedJudge",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `judgekit --help` loads no pandas."""
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"judgekit.{module}"), name)
        raise AttributeError(f"module 'judgekit' has no attribute '{name}'")
