"""Public sets: downloaded on first use, checked, and converted into a folder in the cache."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from judgekit.data.importers.export import Export
from judgekit.data.public import llmbar, nq301, pandalm
from judgekit.schema.base import digest
from judgekit.schema.dataset import Download
from judgekit.schema.errors import IncompleteError, InputError

_CONVERTERS: dict[str, Callable[[Mapping[str, Path]], Export]] = {
    "llmbar": llmbar.convert,
    "nq301": nq301.convert,
    "pandalm": pandalm.convert,
}
_CONVERSION = 1  # raise it when a converter changes, so that caches are made anew


def fetch_public_set(name: str, download: Download) -> Path:
    """The folder that holds the set's items, labels and recorded verdicts."""
    cache = _cache_folder()
    folder = cache / f"{name}-{digest([_CONVERSION, download.files])[:8]}"
    if folder.is_dir():
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        files = {path: _fetch(name, download, path, cache) for path in download.files}
        _store(_CONVERTERS[name](files), folder)
    except OSError as error:
        raise IncompleteError(
            f"{cache}: {name} could not be stored here ({error.strerror}). "
            "Make room, or set JUDGEKIT_DATA_CACHE to another folder."
        ) from error
    return folder


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("JUDGEKIT_DATA_CACHE") or user_cache_path("judgekit"))


def _fetch(name: str, download: Download, path: str, cache: Path) -> Path:
    import pooch

    # A mirror has the layout of the original host: <owner>/<repository>/<commit>/<path>.
    origin = urlsplit(download.url)
    mirror = os.environ.get("JUDGEKIT_DATA_MIRROR") or f"{origin.scheme}://{origin.netloc}"
    place = f"{mirror.rstrip('/')}{origin.path}/{path}"
    is_remote = place.startswith(("http://", "https://"))
    sha256 = download.files[path]
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(
            pooch.retrieve(
                place if is_remote else f"file://{place.removeprefix('file://')}",
                f"sha256:{sha256}",
                fname=sha256,
                path=cache / "originals",
                downloader=pooch.HTTPDownloader(timeout=30) if is_remote else _copy,
            )
        )
    except ValueError:
        raise InputError(
            f"{name}: {path} does not have the SHA-256 on the set's card, so it was not used. "
            "Try again, or fix the copy that JUDGEKIT_DATA_MIRROR points to."
        ) from None
    except OSError as error:  # the errors of `requests` are among these
        raise InputError(
            f"{name}: {path} could not be fetched ({type(error).__name__}). Check the connection, "
            f"or set JUDGEKIT_DATA_MIRROR to a folder or URL that holds {origin.path[1:]}/{path}"
        ) from None


def _copy(url: str, target: str, _pooch: object) -> None:
    shutil.copyfile(url.removeprefix("file://"), target)


def _store(tables: Export, folder: Path) -> None:
    """The folder appears whole, with the same bytes, and so the same digests, on every machine."""
    files = {"items": tables.items, "human": tables.labels, "judges": tables.verdicts}
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        for stem, rows in files.items():
            lines = "".join(json.dumps(row) + "\n" for row in rows)
            (draft / f"{stem}.jsonl").write_bytes(lines.encode())
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process was first
                raise
