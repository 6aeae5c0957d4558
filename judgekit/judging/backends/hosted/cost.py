"""What calls cost. litellm's price list is read as a file, which spares its slow import."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from judgekit.judging.backends.protocol import Request
from judgekit.schema.base import updated
from judgekit.schema.judge import Judge, Prices

BATCH_PRICE = 0.5  # of a live call's, with both OpenAI and Anthropic
BYTES_A_TOKEN = 4
_LIKELY_OUTPUT_TOKENS = 150  # a few sentences of reasoning and a verdict, for each criterion
_HIDDEN_INPUT_TOKENS = 600  # the chat template, and a provider's own wording of the schema
_LIKELY_IMAGE_TOKENS = 1_200
_MOST_IMAGE_TOKENS = 6_000  # providers scale a large image down
_LISTED_AS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}


@cache
def _price_list() -> dict[str, dict[str, Any]]:
    package = find_spec("litellm")
    if package is None or package.origin is None:
        return {}
    path = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    return json.loads(path.read_bytes()) if path.exists() else {}


def listed_provider(model: str) -> str | None:
    """Who serves a model that is named without a provider, such as `gpt-4o`."""
    return _price_list().get(model, {}).get("litellm_provider")


def listing(model: str) -> dict[str, Any]:
    """What litellm's list says of a model; empty if it is not there."""
    provider, _, name = model.partition("/")
    if model not in _price_list() and (listed_provider(name) or "").startswith(provider):
        model = name
    return _price_list().get(model, {})


@cache
def _tiers(model: str) -> dict[int, dict[str, float]]:
    """The list's rates, by the number of input tokens above which they hold for a whole call."""
    entry = listing(model)
    tiers: dict[int, dict[str, float]] = {0: dict(entry)}
    for key, rate in entry.items():
        if above := re.fullmatch(r"(\w+)_above_(\d+)k_tokens", key):
            tiers.setdefault(int(above[2]) * 1000, {})[above[1]] = rate
    for tier in entry.get("tiered_pricing") or ():
        if "range" in tier:
            tiers.setdefault(int(tier["range"][0]), {}).update(tier)
    return dict(sorted(tiers.items()))


def _rates(model: str, input_tokens: int) -> dict[str, float]:
    """US dollars a token, by the list's names for them."""
    rates: dict[str, float] = {}
    for above, tier in _tiers(model).items():
        if not above or input_tokens > above:
            rates |= tier
    return rates


def listed_prices(model: str, input_tokens: int = 0) -> Prices | None:
    """`None` where the list has no price. It gives self-hosted models zero, which is no price."""
    rates = _rates(model, input_tokens)
    prices = {name: rates[key] * 1e6 for name, key in _LISTED_AS.items() if rates.get(key)}
    return Prices(**prices) if {"input", "output"} <= prices.keys() else None


def prices_of(judge: Judge, input_tokens: int = 0) -> Prices | None:
    """For a call of this size. The judge's own come first, and hold for any size.

    Cached tokens that they leave out get the listed model's discount.
    """
    own, listed = judge.prices, listed_prices(judge.model, input_tokens)
    if own is None or listed is None:
        return own or listed
    scaled = {
        name: price * own.input / listed.input
        for name in ("cache_read", "cache_write")
        if getattr(own, name) is None and (price := getattr(listed, name)) is not None
    }
    return updated(own, **scaled)


def worst_cost(judge: Judge, request: Request) -> float | None:
    """At the highest rates that the call can reach: its tier's, a cache write's and thinking's."""
    input_tokens, output_tokens = most_tokens(request, judge.decoding.max_tokens, judge.model)
    if (prices := prices_of(judge, input_tokens)) is None:
        return None
    listed = {} if judge.prices else _rates(judge.model, input_tokens)
    thinking = (listed.get("output_cost_per_reasoning_token") or 0) * 1e6
    cost = input_tokens * max(prices.input, prices.cache_write or 0)
    return (cost + output_tokens * max(prices.output, thinking)) / 1e6


def cost_of(
    prices: Prices, input_tokens: int, output_tokens: int, read: int = 0, written: int = 0
) -> float:
    """`read` and `written` are those of the input tokens that went through a prompt cache."""
    cost = input_tokens * prices.input + output_tokens * prices.output
    for tokens, price in ((read, prices.cache_read), (written, prices.cache_write)):
        cost += 0 if price is None else tokens * (price - prices.input)
    return cost / 1e6


def likely_tokens(request: Request, max_tokens: int, model: str = "") -> tuple[int, int]:
    """Input and output, by rule of thumb."""
    output = request.reply_tokens or _LIKELY_OUTPUT_TOKENS * max(len(request.criteria), 1)
    images = _images(request, model) * _LIKELY_IMAGE_TOKENS
    return -(-_size(request) // BYTES_A_TOKEN) + images, min(output, max_tokens)


def most_tokens(request: Request, max_tokens: int, model: str = "") -> tuple[int, int]:
    """Input and output at worst: no tokenizer makes more than a token of a byte."""
    images = _images(request, model) * _MOST_IMAGE_TOKENS
    return _size(request) + _HIDDEN_INPUT_TOKENS + images, max_tokens


def _images(request: Request, model: str) -> int:
    """gpt-4o-mini bills an image as some twenty."""
    shown = sum(request.messages[-1]["content"].count(marker) for marker in request.images)
    return shown * (20 if "gpt-4o-mini" in model else 1)


def _size(request: Request) -> int:
    schema = json.dumps(request.schema) if request.schema else ""
    return len(schema) + sum(len(m["content"].encode(errors="replace")) for m in request.messages)
