"""Images and other attachments. Each stands in an item's text as a marker: `[image:1f3a...]`.

The marker holds the digest of the bytes, so whatever keys, compares or moves texts covers them too.
"""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from judgekit.schema.errors import InputError

MediaKind = Literal["image", "audio", "video", "file"]

MARKER = re.compile(r"(\[(?:image|audio|video|file):[0-9a-f]{32}\])")
"""Its `split` gives text at the even places and markers at the odd ones."""


def marker_of(kind: MediaKind, content: bytes) -> str:
    return f"[{kind}:{sha256(content).hexdigest()[:32]}]"


@dataclass(frozen=True)
class Media:
    """What one marker stands for."""

    marker: str
    mime_type: str = ""
    content: bytes | Path = field(default=b"", repr=False)
    """A file is read when it is needed, since a dataset's images may not fit in memory."""
    problem: str | None = None
    """Why no judge can be shown it, and the way out. Without one it is a PNG, JPEG, GIF or WebP."""

    def read(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        try:
            content = self.content.read_bytes()
        except OSError as error:
            raise InputError(f"{self.content}: {error.strerror}. Restore the image.") from None
        if marker_of("image", content) != self.marker:
            raise InputError(f"{self.content}: it changed while in use. Run the command again.")
        return content

    def data_uri(self) -> str:
        return f"data:{self.mime_type};base64,{b64encode(self.read()).decode()}"


def content_parts(text: str, images: Mapping[str, str]) -> str | list[dict[str, Any]]:
    """A message's content in OpenAI's chat form. `images` gives the data URI of each marker."""
    pieces = MARKER.split(text) if images else []
    if not any(piece in images for piece in pieces):
        return text
    return [
        {"type": "image_url", "image_url": {"url": images[piece]}}
        if piece in images
        else {"type": "text", "text": piece}
        for piece in pieces
        if piece.strip()  # Anthropic refuses a blank part
    ]
