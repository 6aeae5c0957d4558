"""Finds the images and other attachments in an item, and gives each its marker."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from judgekit.data import limits
from judgekit.data.traces.values import first, parsed
from judgekit.schema.media import Media, MediaKind, marker_of

FILE_ENDINGS = "png|jpe?g|gif|webp|bmp|tiff?|heic|wav|mp3|flac|ogg|m4a|mp4|mov|webm"

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_FILE_NAME = re.compile(
    r"(?i)[^\n]{1,1000}\.(?:(?P<audio>wav|mp3|flac|ogg|m4a)|(?P<video>mp4|mov|webm)|"
    rf"{FILE_ENDINGS})"
)
_DATA_URI = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w=.-]+)*?;base64,([\w\s+/=%-]*+)")
_PART_TYPE = re.compile(
    r"(?:input_|output_|computer_)?(?:image|screenshot|audio|video|file|document|media|blob)"
    r"(?:[_-](?:url|file|data|path|generation_call))?"
)
_MEDIA_COLUMN = re.compile(
    r"(?i)(?:.*[_.])?(?:image|img|photo|picture|screenshot|audio|video)s?"
    r"(?:_(?:url|uri|path|file|[ab]|\d)s?)?"
)
_UNTYPED_PARTS = ("inlineData", "inline_data", "fileData", "file_data", "image", "audio", "video")
_MIME_KEYS = ("mime_type", "mimeType", "media_type", "mediaType", "contentType")
_BYTES_KEYS = ("data", "base64", "bytes", "file_data", "result")
_PLACE_KEYS = (
    *("url", "image_url", "audio_url", "video_url", "file_url", "file_uri", "fileUri", "uri"),
    *("image", "audio", "video", "path", "file_id"),
)
_INTO_FOLDER = "Put the image in the dataset's folder and give its path, or give a data URI."


@dataclass
class Attachments:
    """One dataset's attachments. No address is fetched, and no file outside `folder` is opened."""

    folder: Path | None = None
    media: dict[str, Media] = field(default_factory=dict)

    def in_part(self, part: Any) -> str | None:
        """The marker, if this part of a message is an attachment in any provider's form."""
        name = _attachment_type(part)
        if name is None:
            return None
        entries = dict(_leaves(part))
        if name == "blob" and "content" in entries:  # OpenTelemetry's
            entries["data"] = entries["content"]
        mime_type = str(first(entries, _MIME_KEYS) or "")
        kind = _kind(f"{mime_type} {name} {entries.get('modality', '')}")
        source = first(entries, (*_BYTES_KEYS, *_PLACE_KEYS))
        if source is None or (kind == "file" and mime_type.startswith("text/")):
            is_text = kind == "file" or first(part, ("text", "content", "page_content"))
            problem = f"{_named(kind)} whose bytes are not in the data. {_INTO_FOLDER}"
            return None if is_text else self._unseen(kind, repr(part).encode(), problem)
        if first(entries, _BYTES_KEYS) is not None and not source.startswith("data:"):
            return self._inline(kind, mime_type, source)
        return self.named(kind, source)

    def in_cell(self, text: str, column: str) -> str | None:
        """The marker, if the whole text is a data URI or names an attachment.

        A file's name may be an answer like any other, so the file must be there, unless the column
        is named for attachments.
        """
        text, name = text.strip(), _FILE_NAME.fullmatch(text.strip())
        kind = _kind((name and name.lastgroup) or "image")
        if _DATA_URI.fullmatch(text) or (name and self._file(text)):
            return self.named(kind, text)
        if holds_attachments(column) and (name or re.fullmatch(r"\w+://\S+|[\w+/=-]{80,}", text)):
            return self.named(_kind(f"{column.lower()} {kind}"), text)
        return None

    def within(self, value: Any, depth: int = 0) -> Any:
        """Any JSON value, with a marker for each attachment whose bytes it holds."""
        if isinstance(value, str):
            return self.named("file", value) if _DATA_URI.fullmatch(value) else value
        if not isinstance(value, list | dict) or depth > limits.NESTING:
            return value
        if isinstance(value, list):
            return [self.within(inner, depth + 1) for inner in value]
        encoded = first(dict(_leaves(value)), _BYTES_KEYS) if _attachment_type(value) else None
        if encoded and len(encoded) > 32 and _decode(encoded) and (marker := self.in_part(value)):
            return marker
        return {key: self.within(inner, depth + 1) for key, inner in value.items()}

    def named(self, kind: MediaKind, source: str) -> str:
        """The marker for a data URI, a path or an address."""
        if uri := _DATA_URI.fullmatch(source):
            return self._inline(_kind(f"{uri[1]} {kind}"), uri[1], unquote(uri[2]))
        if path := self._file(source):
            return self._stored(kind, path)
        if _image_type(_decode(source)):
            return self._inline("image", "", source)
        where = "an address, which judgekit does not fetch"
        if not re.match(r"(?!file:)\w+://", source):
            where = f'"{source[:80]}", which is no file in {self.folder or "a dataset folder"}'
        return self._unseen(
            kind, source.encode(errors="replace"), f"{_named(kind)} at {where}. {_INTO_FOLDER}"
        )

    def _file(self, name: str) -> Path | None:
        if self.folder is None:
            return None
        with suppress(OSError, ValueError, RuntimeError):  # a text that no path could be
            folder = self.folder.resolve()
            path = (folder / name.removeprefix("file://").replace("\\", "/")).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path
        return None

    def _stored(self, kind: MediaKind, path: Path) -> str:
        try:
            content = path.read_bytes()
        except OSError as error:
            problem = f"{path.name}, which cannot be read ({error.strerror}). Check the file."
            return self._unseen(kind, path.name.encode(errors="replace"), problem)
        return self._add(kind, _image_type(content), content, path)

    def _inline(self, kind: MediaKind, mime_type: str, encoded: str) -> str:
        if not (content := _decode(encoded)):
            problem = f"{_named(kind)} whose data is not base64. Export it again, whole."
            return self._unseen(kind, encoded.encode(errors="replace"), problem)
        declared = mime_type if mime_type in _SIGNATURES else None
        return self._add(kind, _image_type(content) or declared, content, content)

    def _add(
        self, kind: MediaKind, image_type: str | None, content: bytes, kept: bytes | Path
    ) -> str:
        if image_type is None:
            problem = "an image that is no PNG, JPEG, GIF or WebP. Convert it to one of these."
            return self._unseen(kind, content, problem)
        marker = marker_of("image", content)
        self.media.setdefault(marker, Media(marker, image_type, kept))
        return marker

    def _unseen(self, kind: MediaKind, identity: bytes, problem: str) -> str:
        if kind != "image":
            problem = f"{_named(kind)}, which no judge can be sent. Put its text in its place."
        marker = marker_of(kind, b"\0" + identity)  # never that of an image which can be seen
        self.media.setdefault(marker, Media(marker, problem=problem))
        return marker


def holds_attachments(column: str) -> bool:
    """Whether its name says so, as `image` or `photo_url` does."""
    return bool(_MEDIA_COLUMN.fullmatch(column))


def _attachment_type(part: Any) -> str | None:
    if not isinstance(part, dict):
        return None
    if part.keys() == {"bytes", "path"}:  # Hugging Face's datasets
        return "image"
    if part.get("type") in ("uri", "file") and isinstance(part.get("modality"), str):
        return str(part["modality"])
    if isinstance(part.get("type"), str):
        return part["type"] if _PART_TYPE.fullmatch(part["type"]) else None
    keys = [key for key in _UNTYPED_PARTS if isinstance(part.get(key), dict)]
    return keys[0] if keys and not first(part, ("text", "content", "page_content")) else None


def _leaves(part: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, str]]:
    """Providers nest the same few keys in different ways."""
    for key, value in part.items():
        if isinstance(value, dict) and depth < 2:
            yield from _leaves(value, depth + 1)
        elif value and isinstance(value, str | bytes):
            yield key, value if isinstance(value, str) else repr(value)


def _kind(description: str) -> MediaKind:
    kinds: dict[str, MediaKind] = {"audio": "audio", "video": "video"}
    found = re.search("image|screenshot|audio|video", description)
    return kinds.get(found[0], "image") if found else "file"


def _named(kind: MediaKind) -> str:
    return {"image": "an image", "file": "an attached file"}.get(kind, kind)


def _image_type(content: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, content)), None)


def _decode(encoded: str) -> bytes:
    """Base64 in either alphabet, or bytes as Python spells them. Empty for anything else."""
    if encoded.startswith(("b'", 'b"')):
        (content,) = (parsed(f"[{encoded}]") or [b""])[:1]
        return content if isinstance(content, bytes) else b""
    text = "".join(encoded.split()).rstrip("=")
    try:
        return b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        return b""
