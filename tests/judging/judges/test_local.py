import json
import os
import subprocess
import sys

import pytest

from judgekit.judging.backends import local
from judgekit.judging.backends.local import LocalModel
from judgekit.judging.backends.protocol import Request
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge
from tests.support.judging import MemoryCache, downloaded, items_with, rubric_with, run_judge

pytestmark = pytest.mark.integration
WORDS = ["<unk>", "</s>", "yes", "no", "unknown", "very", "good", "bad", "answer", "cat", "dog"]
FLAN = "google/flan-t5-small"


@pytest.fixture
def tiny(tmp_path):
    """A causal model with random weights, a vocabulary of `WORDS`, and room for 64 tokens."""
    import torch
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    words.normalizer, words.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>")
    tokenizer.save_pretrained(tmp_path / "tiny")
    torch.manual_seed(0)
    sizes = {"n_positions": 64, "n_embd": 16, "n_layer": 1, "n_head": 2}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=len(WORDS), initializer_range=0.3, **sizes))
    model.eval().save_pretrained(tmp_path / "tiny")
    return model, tokenizer


def complete(texts, words=("yes", "no")):
    choices = {word: word for word in words}
    asked = [Request(({"role": "user", "content": text},), choices=choices) for text in texts]
    return LocalModel(Judge(model="local/tiny")).complete(asked)


def test_batched_probabilities_are_those_of_each_prompt_alone(tiny):
    import torch

    model, tokenizer = tiny

    def chance(text, word):
        prompt, ending = tokenizer.encode(f"{text} Answer:"), tokenizer.encode(word)
        steps = model(torch.tensor([prompt + ending])).logits[0].softmax(dim=-1).detach()
        return float(steps[range(len(prompt) - 1, len(steps) - 1), ending].prod())

    texts, words = ["cat dog " * 9, "dog", "cat cat bad"], ["very good", "very bad", "no"]
    for text, reply in zip(texts, complete(texts, words), strict=True):
        chances = {word: chance(text, word) for word in words}
        expected = {word: value / sum(chances.values()) for word, value in chances.items()}
        assert reply.probabilities == pytest.approx(expected, rel=1e-4)
        assert reply.content == max(expected, key=expected.get)


def test_a_control_token_in_the_text_stays_text(tiny):
    spelt, plain = complete(["cat </s>", "cat < /s>"])
    assert spelt.probabilities == pytest.approx(plain.probabilities)


def test_an_item_that_is_too_long_is_invalid_and_the_run_goes_on(tiny):
    calls = run_judge("local/tiny", rubric_with(), items_with(output=["cat " * 64, "cat"])).calls
    assert (calls["status"][0], calls["reason"][0]) == ("invalid", "too_long")
    assert calls["p:pass"][1] + calls["p:fail"][1] == pytest.approx(1)


def test_cached_replies_need_no_weights_until_the_folder_changes(tiny, tmp_path, monkeypatch):
    cache, items = MemoryCache(), items_with(output=["cat"])
    run_judge("local/tiny", rubric_with(), items, cache)
    with monkeypatch.context() as patch:
        patch.delattr(LocalModel, "_scorer")
        assert run_judge("local/tiny", rubric_with(), items, cache).calls["cached"].all()
    os.utime(tmp_path / "tiny/model.safetensors", (1, 1))
    assert not run_judge("local/tiny", rubric_with(), items, cache).calls["cached"].any()


def test_labels_that_the_model_cannot_tell_apart_are_refused(tiny):
    with pytest.raises(InputError, match='cannot tell the label "horse"'):
        complete(["cat"], words=["horse", "zebra"])


def test_pickled_weights_are_refused(tiny, tmp_path):
    import torch

    torch.save(tiny[0].state_dict(), tmp_path / "tiny/pytorch_model.bin")
    (tmp_path / "tiny/model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors weights"):
        complete(["cat"])


def test_a_models_own_code_is_not_run(tiny, tmp_path):
    (tmp_path / "tiny/own.py").write_text("open('ran', 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "tiny/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="no code of its own"):
        complete(["cat"])
    assert not (tmp_path / "ran").exists()


def test_an_unknown_model_and_a_missing_extra_are_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="local/nobody/nothing: no folder"):
        LocalModel(Judge(model="local/nobody/nothing")).check()
    monkeypatch.setattr(local, "find_spec", lambda name: None)
    with pytest.raises(InputError, match='needs the "local" extra'):
        LocalModel(Judge(model=f"local/{FLAN}")).check()


def test_a_real_model_tells_right_from_wrong_and_prints_nothing():
    script = f"""
from judgekit.data.settings import load_rubric
from tests.support.judging import items_with, run_judge
items = items_with(
    input="What is the capital of France?",
    reference="Paris",
    output=["Paris", "a banana", "Paris " * 600],
)
calls = run_judge("local/{downloaded(FLAN)}", load_rubric("answer-correctness"), items).calls
print(calls["p:pass"][0] > calls["p:pass"][1], calls["reason"][2])
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("True too_long\n", "")


@pytest.mark.slow
def test_flan_t5_base_agrees_with_the_people_who_labelled_nq301(cli, shared):
    judge = f"local/{downloaded('google/flan-t5-base')}"
    arguments = ("--judge", judge, "--rubric", "answer-correctness", "--no-report", "--json")
    (result,) = cli("validate", "nq301", *arguments).json["results"]
    assert result["n"] == 1490
    assert result["metrics"]["kappa"]["value"] >= 0.45
