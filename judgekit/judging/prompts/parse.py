"""Reads the verdict in a reply, and says "invalid" wherever that would take a guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from judgekit.judging.prompts.broken_json import lone_verdict, part_on
from judgekit.judging.prompts.copied_verdicts import is_echoed_object
from judgekit.judging.prompts.extract import find_answer
from judgekit.judging.prompts.verdict_patterns import LONGEST_WORD, VerdictPattern
from judgekit.schema.calling import Reply
from judgekit.schema.label_words import read_label, read_score
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import INSUFFICIENT, Status

_REASONS = {"length": "cut_off", "content_filter": "filtered", "refusal": "refused"}
_ANNOUNCED = re.compile(
    r"(?i)(?:\b(?:verdict|score|rating|grade|answer|winner)(?: is)?[\"'*\s:=(]{1,8}|\[\[)"
    r"(\w{1,40}+(?:\.\d+)?)(?!/[a-z])"
)
_WORD = re.compile(r"\w+(?:\.\d+)?")


class ParsedReply(NamedTuple):
    """What a reply says on one criterion. A pair's label names the position shown."""

    status: Status
    label: str | None = None
    reason: str | None = None
    reasoning: str | None = None
    lenient_label: str | None = None
    score: float | None = None
    """The number, where it answers a pass/fail question with one."""


class _Found(NamedTuple):
    verdict: object
    reasoning: object
    is_echo: bool


@dataclass
class ReplyParser:
    """Reads replies on one criterion."""

    criterion: Criterion
    pattern: str | None = None
    bare: bool = False
    """Whether a reply that is only a label counts. From a model that was asked for more it does
    not: "4" may as well be its answer to the item's own question."""
    joint: bool = False
    asked_for_json: bool = False
    """Whether JSON counts even though there is a pattern."""
    scored: bool = False
    """Whether a number is an answer. Its label is left to whoever has the threshold."""
    prompt: str = ""
    """What the judge was asked. A tag that this asks for holds no thinking."""

    def __post_init__(self) -> None:
        self.label_of = lru_cache(maxsize=1024)(self._label_of)
        top = self.criterion.labels[-1] if self.criterion.kind == "ordinal" else None
        self._pattern = VerdictPattern(self.pattern, self.label_of, top) if self.pattern else None

    def read(self, reply: Reply, shown: Sequence[str] = ()) -> ParsedReply:
        """`shown` is the text that was graded, from which the judge may have copied a verdict."""
        text = reply.content or ""
        if reply.finish_reason != "stop":
            return self.invalid(_REASONS.get(reply.finish_reason, reply.finish_reason), text)
        if not text.strip():
            return ParsedReply("invalid", reason="empty")
        answer = find_answer(text, self.prompt + (self.pattern or ""))
        if not answer.text.strip():
            return self.invalid("thinking_only", text)
        if self.bare and not self.joint:
            if scored := self._scored(answer.text, None):
                return scored
            if label := self.label_of(answer.text):
                return _verdict(label, None)

        matches = self._pattern.find(answer.text, shown) if self._pattern else []
        explanation = answer.text.strip()
        found = [_Found(verdict, explanation, is_echo) for verdict, is_echo in matches]
        if not found and (self.bare or self.asked_for_json or not self.pattern):
            if answer.objects is not None:
                found = self._verdicts_in(answer.objects, shown)
            elif lone := self._in_broken_json(answer.text, shown):
                found = [lone]
            else:
                return self.invalid("malformed", text)
        return self._settle(found, text)

    def invalid(self, reason: str, text: str) -> ParsedReply:
        return ParsedReply("invalid", reason=reason, lenient_label=self.lenient(text))

    def lenient(self, text: str) -> str | None:
        """The guess of a forgiving parser: the last verdict announced, else a label anywhere."""
        if self.joint:
            text = text.partition(self.criterion.name)[2].partition("}")[0]
        words = _WORD.findall(text)
        # In prose, "a" is an article.
        named = [word for word in words if word != "a" and word.lower() in self.criterion.labels]
        for word in (*reversed(_ANNOUNCED.findall(text)), text, *words[:1], *reversed(named)):
            if (label := self.label_of(word[:LONGEST_WORD])) in self.criterion.labels:
                return label
        return None

    def _label_of(self, verdict: str) -> str | None:
        if len(verdict) > LONGEST_WORD:
            return None
        label = read_label(verdict, self.criterion)
        return label if label == INSUFFICIENT or label in self.criterion.labels else None

    def _scored(self, verdict: str, reasoning: object) -> ParsedReply | None:
        """Unless numbers are expected, 0 and 1 are just words for fail and pass."""
        score = read_score(verdict, self.criterion) if len(verdict) <= LONGEST_WORD else None
        if score is None:
            return None
        if label := self.label_of(verdict):
            return _verdict(label, reasoning)._replace(score=score) if self.scored else None
        explained = reasoning if isinstance(reasoning, str) and self.scored else None
        return ParsedReply("invalid", reason="off_scale", reasoning=explained, score=score)

    def _settle(self, found: list[_Found], text: str) -> ParsedReply:
        own = [one for one in found if not one.is_echo]
        if not found:
            return self.invalid("no_verdict", text)
        if not own:
            return ParsedReply("invalid", reason="echoed")
        scored = [self._scored(str(one.verdict), one.reasoning) for one in own]
        if len({reading and reading.score for reading in scored}) > 1:
            return self.invalid("conflicting", text)
        if scored[-1]:
            return scored[-1]
        labels = {
            self.label_of(str(one.verdict)) if isinstance(one.verdict, str | int | float) else None
            for one in own
        }
        if len(labels) > 1:
            return self.invalid("conflicting", text)
        if (label := labels.pop()) is None:
            return self.invalid("off_scale", text)
        return _verdict(label, own[-1].reasoning)

    def _verdicts_in(self, objects: list[dict[str, Any]], shown: Sequence[str]) -> list[_Found]:
        name, found = self.criterion.name.casefold(), []
        for whole in objects:
            if "verdict" in whole and not self.joint:
                part, key = whole, "verdict"
            elif isinstance(whole.get(name), dict):
                part, key = whole[name], "verdict"
            elif self.scored and "score" in whole and not self.joint:
                part, key = whole, "score"
            elif self.joint or self.bare:
                part, key = whole, name
            else:
                continue
            if key in part:
                reasoning = part.get("reasoning") or part.get("explanation")
                found.append(_Found(part[key], reasoning, is_echoed_object(part, shown)))
        return found

    def _in_broken_json(self, answer: str, shown: Sequence[str]) -> _Found | None:
        found = lone_verdict(part_on(answer, self.criterion.name) if self.joint else answer)
        # Without the structure, a quotation can be ruled out only where there is none to make.
        return found and _Found(*found, is_echoed_object({"verdict": found[0]}, shown))


def _verdict(label: str, reasoning: object) -> ParsedReply:
    explained = reasoning if isinstance(reasoning, str) and reasoning else None
    if label == INSUFFICIENT:
        return ParsedReply("insufficient", reasoning=explained)
    return ParsedReply("ok", label, reasoning=explained)
