"""LLMBar: pairs with one gold label, and twelve judges' replies in both orders."""

import hashlib
import json
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from judgekit.data.importers.export import Export

_SUBSETS = (
    "Natural",
    "Adversarial/Neighbor",
    "Adversarial/GPTInst",
    "Adversarial/GPTOut",
    "Adversarial/Manual",
)
_MODELS = {
    "GPT-4": "gpt-4",
    "ChatGPT-0301": "gpt-3.5-turbo-0301",
    "ChatGPT": "gpt-3.5-turbo-0613",
    "LLaMA2": "llama-2-70b-chat",
    "PaLM2": "text-bison-001",
    "Falcon": "falcon-180b-chat",
}
_PROMPTS = {"Vanilla": "plain", "CoT": "cot"}
_ORDERS = {"swap = False": "ab", "swap = True": "ba"}
_SIDES = {"1": "a", "2": "b"}


def convert(files: Mapping[str, Path]) -> Export:
    tables = Export("LLMBar")
    for folder in _SUBSETS:
        subset = folder.rpartition("/")[2].lower()
        pairs = json.loads(files[f"{folder}/dataset.json"].read_bytes())
        ids = [f"{subset}-{place:03}" for place in range(len(pairs))]
        for id_, pair in zip(ids, pairs, strict=True):
            tables.items.append(
                {
                    "id": id_,
                    "input": pair["input"],
                    "output_a": pair["output_1"],
                    "output_b": pair["output_2"],
                    "group": "p" + hashlib.sha1(pair["input"].encode()).hexdigest()[:8],
                    "subset": subset,
                    "kind": folder.partition("/")[0].lower(),
                }
            )
            tables.labels.append({"id": id_, "rater": "gold", "label": _SIDES[str(pair["label"])]})
        for model, prompt in product(_MODELS, _PROMPTS):
            path = files[f"{folder}/evaluators/{model}/{prompt}/result.json"]
            for id_, pair in zip(ids, json.loads(path.read_bytes()), strict=True):
                tables.verdicts.extend(
                    {
                        "id": id_,
                        "judge": f"{_MODELS[model]}/{_PROMPTS[prompt]}",
                        "order": _ORDERS[swap],
                        "label": _SIDES.get(str(call["winner"])),
                        "raw": call["completion"][0],
                    }
                    for swap, call in pair["results"][0].items()
                )
    return tables
