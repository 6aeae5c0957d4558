"""The probability that a language model answers with each of some words. Imports torch."""

import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
import transformers

from judgekit.judging.backends.protocol import encodable
from judgekit.schema.errors import InputError

Tokens = tuple[int, ...]

_ROOM_FOR_THE_ANSWER = 8
_UNSET_LIMIT = 10**9  # a tokenizer with no limit reports a huge one


class WordScorer:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._is_seq2seq = model.config.is_encoder_decoder
        self._is_chat = not self._is_seq2seq and bool(tokenizer.chat_template)
        config = model.config.get_text_config()
        limit = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        self.longest = min(limit, _UNSET_LIMIT) - (0 if self._is_seq2seq else _ROOM_FOR_THE_ANSWER)
        special = {*tokenizer.all_special_tokens}
        special |= {one.content for one in tokenizer.added_tokens_decoder.values() if one.special}
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def encode(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        """The prompt's tokens. A control token spelt out in the text stays text."""
        text = "\n\n".join(message["content"] for message in messages)
        text = self._special.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)
        text = encodable(text)
        if self._is_chat:
            text = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": text}],
                add_generation_prompt=True,
                enable_thinking=False,
                tokenize=False,
            )
        elif not self._is_seq2seq:
            text += "\nAnswer:"
        return list(self._tokenizer.encode(text, add_special_tokens=not self._is_chat))

    def probabilities(self, prompts: list[list[int]], words: list[str]) -> list[list[float]]:
        """For each prompt, a share for each word; they sum to one."""
        openings = self._openings(words)
        stems = {tokens[:end] for each in openings for tokens in each for end in range(len(tokens))}
        with torch.inference_mode():
            following = {stem: self._next_token(prompts, stem) for stem in stems}
            scores = [
                torch.stack(
                    [
                        sum(following[tokens[:at]][:, token] for at, token in enumerate(tokens))
                        for tokens in each
                    ]
                ).logsumexp(dim=0)
                for each in openings
            ]
            shares = torch.stack(scores, dim=1).softmax(dim=1)
        if not shares.isfinite().all():
            raise RuntimeError("its probabilities are not numbers")
        return list(shares.tolist())

    def _openings(self, words: list[str]) -> list[list[Tokens]]:
        """For each word and spelling, the fewest tokens that tell it from the other words.

        That is mostly one token, so that one pass of the model scores all the words.
        """
        lead = "" if self._is_seq2seq or self._is_chat else " "
        end = self._tokenizer.eos_token_id
        spelt = [
            {
                (*self._tokenizer.encode(lead + spelling, add_special_tokens=False), end)
                for spelling in (word, word[:1].upper() + word[1:])
            }
            for word in words
        ]
        openings = []
        for word, own in zip(words, spelt, strict=True):
            rivals = [tokens for other in spelt if other is not own for tokens in other]
            if own.intersection(rivals):
                raise InputError(
                    f'This model\'s vocabulary cannot tell the label "{word}" from another. '
                    "Rename the labels, or choose another model."
                )
            openings.append(sorted({self._shortest(tokens, rivals) for tokens in own}))
        return openings

    def _shortest(self, tokens: Tokens, rivals: list[Tokens]) -> Tokens:
        for length in range(1, len(tokens)):
            opening = tokens[:length]
            is_unique = all(rival[:length] != opening for rival in rivals)
            if is_unique and self._tokenizer.decode(opening).strip():
                return opening
        return tokens

    def _next_token(self, prompts: list[list[int]], stem: Tokens) -> Any:
        """Log-probabilities of the token that follows `stem` in the answer to each prompt."""
        device = self._model.device
        rows = prompts if self._is_seq2seq else [[*prompt, *stem] for prompt in prompts]
        side = "right" if self._is_seq2seq else "left"

        def padded(lists: list[list[int]]) -> Any:
            tensors = [torch.tensor(one, device=device) for one in lists]
            return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side)

        mask = padded([[1] * len(row) for row in rows])
        inputs = {"input_ids": padded(rows), "attention_mask": mask, "use_cache": False}
        if self._is_seq2seq:
            start = self._model.generation_config.decoder_start_token_id
            inputs["decoder_input_ids"] = padded([[start, *stem]] * len(rows))
        else:
            wanted = {"position_ids": (mask.cumsum(dim=1) - 1).clamp(min=0), "logits_to_keep": 1}
            accepted = inspect.signature(self._model.forward).parameters
            inputs |= {name: value for name, value in wanted.items() if name in accepted}
        return self._model(**inputs).logits[:, -1].float().log_softmax(dim=-1)


def load_scorer(source: str, revision: str | None) -> WordScorer:
    """Load a model, from local files if they are complete, so that it needs no network."""
    transformers.logging.disable_progress_bar()
    with suppress(OSError):
        return _load(source, revision=revision, local_files_only=True)
    return _load(source, revision=revision)


def _load(source: str, **where: object) -> WordScorer:
    safely = {"trust_remote_code": False, **where}
    config = transformers.AutoConfig.from_pretrained(source, **safely)
    is_seq2seq = config.is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    model, loaded = kind.from_pretrained(
        source,
        use_safetensors=True,
        dtype="auto" if device else torch.float32,  # half precision is slow on a CPU
        output_loading_info=True,
        **safely,
    )
    if loaded["missing_keys"]:
        raise ValueError("some of its weights are missing, and would be left random.")
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safely)
    return WordScorer(model.to(device or "cpu").eval(), tokenizer)
