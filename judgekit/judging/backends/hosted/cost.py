"""What calls cost. litellm's price list is read as a file, which spares its slow import."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from judgekit.judging.backends.protocol import Request
from judgekit.schema.judge import Prices

_BYTES_A_TOKEN = 4
_LIKELY_OUTPUT_TOKENS = 150  # a few sentences of reasoning and a verdict, for each criterion
_HIDDEN_INPUT_TOKENS = 600  # the chat template, and a provider's own wording of the schema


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


def listed_prices(model: str) -> Prices | None:
    """`None` where the list has no price. It gives self-hosted models zero, which is no price."""
    provider, _, name = model.partition("/")
    if model not in _price_list() and (listed_provider(name) or "").startswith(provider):
        model = name
    entry = _price_list().get(model, {})
    costs = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
    if not costs[0] or not costs[1]:
        return None
    return Prices(input=costs[0] * 1e6, output=costs[1] * 1e6)


def cost_of(prices: Prices, input_tokens: int, output_tokens: int) -> float:
    return (input_tokens * prices.input + output_tokens * prices.output) / 1e6


def likely_tokens(request: Request, max_tokens: int) -> tuple[int, int]:
    """Input and output, by rule of thumb."""
    output = _LIKELY_OUTPUT_TOKENS * max(len(request.criteria), 1)
    return -(-_size(request) // _BYTES_A_TOKEN), min(output, max_tokens)


def most_tokens(request: Request, max_tokens: int) -> tuple[int, int]:
    """Input and output at worst: no tokenizer makes more than a token of a byte."""
    return _size(request) + _HIDDEN_INPUT_TOKENS, max_tokens


def _size(request: Request) -> int:
    schema = json.dumps(request.schema) if request.schema else ""
    return len(schema) + sum(len(m["content"].encode(errors="replace")) for m in request.messages)
