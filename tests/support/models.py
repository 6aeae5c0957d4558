"""Fetches the two small models that tests use. `make test` runs this once, as it installs."""

import sys

from huggingface_hub import snapshot_download

MODELS = ("google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct")

if __name__ == "__main__":
    for model in MODELS:
        try:
            snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.model", "*.txt"])
        except Exception as error:
            print(f"{model} is out of reach, so its tests will skip: {error}", file=sys.stderr)
