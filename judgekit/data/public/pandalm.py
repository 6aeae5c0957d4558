"""The PandaLM test set: pairs with three raters, and two judges' verdicts."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from judgekit.data.importers.export import Export

_JUDGES = {"gpt-3.5-turbo": "gpt", "pandalm-7b": "pandalm"}
_LABELS = {"1": "a", "2": "b", "0": "tie", "tie": "tie"}


def convert(files: Mapping[str, Path]) -> Export:
    tables = Export("PandaLM")
    for pair in json.loads(files["testset-v1.json"].read_bytes()):
        id_ = f"pl-{pair['idx']:03}"
        model_a, model_b = pair["cmp_key"].split("_")
        task = f"{pair['instruction']}\0{pair['input']}"
        tables.items.append(
            {
                "id": id_,
                "input": pair["instruction"],
                "output_a": pair["response1"],
                "output_b": pair["response2"],
                "context": pair["input"],
                "model_a": model_a,
                "model_b": model_b,
                "group": "t" + hashlib.sha1(task.encode()).hexdigest()[:8],
                "app": pair["motivation_app"],
            }
        )
        tables.labels.extend(
            {"id": id_, "rater": f"r{rater}", "label": _LABELS[str(pair[f"annotator{rater}"])]}
            for rater in (1, 2, 3)
        )
    for judge, prefix in _JUDGES.items():
        tables.verdicts.extend(
            {
                "id": f"pl-{call['idx']:03}",
                "judge": judge,
                "label": _LABELS.get(str(call[f"{prefix}_result"]).lower()),
                "reasoning": call[f"{prefix}_reason"],
            }
            for call in json.loads(files[f"{judge}-testset-v1.json"].read_bytes())
        )
    return tables
