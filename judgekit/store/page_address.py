"""The labelling page's addresses. They are kept, so that open pages outlive a restart."""

import secrets
from pathlib import Path

from pydantic import Field

from judgekit.schema.base import Stored, digest
from judgekit.store.files import home, read_stored, replacing


def _token() -> str:
    return secrets.token_urlsafe(24)


class PageAddress(Stored):
    port: int = 0
    lead: str = Field(default_factory=_token, min_length=1)
    team: str = Field(default_factory=_token, min_length=1)


def last_address(labels: Path) -> PageAddress:
    """The address at which this folder of labels was last served, else a new one."""
    path = _path(labels)
    return read_stored(path, PageAddress, "page address") if path.exists() else PageAddress()


def keep_address(labels: Path, address: PageAddress) -> None:
    with replacing(_path(labels)) as draft:
        draft.touch(mode=0o600)  # the tokens keep this machine's other users out
        draft.write_text(address.model_dump_json() + "\n")


def _path(labels: Path) -> Path:
    return home() / "pages" / f"{digest(str(labels.resolve()))[:16]}.json"
