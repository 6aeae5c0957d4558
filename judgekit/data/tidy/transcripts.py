"""Chat transcripts and lists of passages, as the text that a judge reads."""

import ast
import json
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from judgekit.data.formats.cells import arrow, cell_text, text_array, text_column

_SPEAKER_KEYS = ("role", "from", "speaker")
_TEXT_KEYS = ("content", "text", "value", "page_content")
_ASSISTANT = ("assistant", "gpt", "ai", "model", "bot")
_LIST = r"""^\s*\[\s*[{"'\]]"""


def rewrite(frame: pd.DataFrame, name: str, change: Callable[[Any], Any]) -> None:
    """Change a column chunk by chunk, letting go of each, so that its text is not held twice."""
    place = list(frame.columns).index(name)
    chunks = arrow(frame.pop(name)).chunks
    for number, chunk in enumerate(chunks):
        chunks[number] = change(chunk)
    frame.insert(place, name, pd.Series(text_column(chunks), frame.index, copy=False))


def render_lists(chunk: Any, passages: bool) -> Any:
    """Messages as a transcript. With `passages`, any other list as paragraphs."""
    if not pc.any(pc.match_substring_regex(chunk, _LIST)).as_py():
        return chunk
    return text_array(_render(text, passages) for text in chunk.to_pylist())


def split_conversation(text: str) -> tuple[str, str]:
    """What led up to the assistant's last message, and that message."""
    messages = _messages(_as_list(text))
    if not messages or messages[-1][0] not in _ASSISTANT:
        return _render(text, passages=False), ""
    return _transcript(messages[:-1]), messages[-1][1]


def _render(text: str, passages: bool) -> str:
    values = _as_list(text)
    if messages := _messages(values):
        return _transcript(messages)
    if values is not None and passages:
        return "\n\n".join(_text(value) for value in values)
    return text


def _as_list(text: str) -> list[Any] | None:
    """JSON, or the Python spelling that pandas leaves in a CSV file."""
    if not text.lstrip().startswith("["):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                values = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return values if isinstance(values, list) else None
    return None


def _messages(values: list[Any] | None) -> list[tuple[str, str]]:
    """Speaker and text of each message. Empty unless every value is one."""
    messages = []
    for value in values or []:
        keys = value.keys() if isinstance(value, dict) else set()
        speakers = [value[key] for key in _SPEAKER_KEYS if key in keys]
        if not speakers or not keys & {*_TEXT_KEYS, "tool_calls"}:
            return []
        said = [_content(value.get(key)) for key in (*_TEXT_KEYS, "tool_calls")]
        messages.append((cell_text(speakers[0]).lower(), "\n".join(filter(None, said))))
    return messages


def _content(content: Any) -> str:
    return "\n".join(map(_text, content)) if isinstance(content, list) else cell_text(content)


def _text(value: Any) -> str:
    if not isinstance(value, dict):
        return cell_text(value)
    if str(value.get("type")).startswith(("image", "input_image", "audio", "input_audio")):
        return f"[{value['type']}]"
    texts = [value[key] for key in _TEXT_KEYS if isinstance(value.get(key), str)]
    title = [value["title"]] if isinstance(value.get("title"), str) else []
    return "\n".join([*title, texts[0]]) if texts else cell_text(value)


def _transcript(messages: list[tuple[str, str]]) -> str:
    if len(messages) == 1:
        return messages[0][1]
    return "\n\n".join(f"{speaker}: {text}" for speaker, text in messages)
