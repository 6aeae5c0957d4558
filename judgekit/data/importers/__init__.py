"""Other tools' exports, recognised by content.

An importer is a module with `recognises(document)` and `read(document)`, and an entry below.
"""

from collections.abc import Callable
from typing import Any, Protocol

from judgekit.data.formats.archives import Archive, damage_reported
from judgekit.data.importers import (
    argilla,
    deepeval,
    inspect_log,
    label_studio,
    langfuse,
    mlflow_traces,
    otlp,
    phoenix_spans,
    promptfoo,
)
from judgekit.data.importers.export import Export
from judgekit.schema.errors import InputError, name_some

__all__ = ["Export", "import_archive", "import_document", "import_traces", "is_export"]


class Importer(Protocol):
    def recognises(self, document: Any) -> bool: ...
    def read(self, document: Any) -> Export: ...


IMPORTERS: tuple[Importer, ...] = (
    inspect_log,
    promptfoo,
    label_studio,
    langfuse,
    deepeval,
    argilla,
    otlp,
    mlflow_traces,
    phoenix_spans,
)


def is_export(document: Any) -> bool:
    """`document` is parsed JSON, or a list of the first rows of any table."""
    return any(importer.recognises(document) for importer in IMPORTERS)


def import_document(document: Any, name: str) -> Export:
    importer = next(importer for importer in IMPORTERS if importer.recognises(document))
    return _imported(importer, document, name)


def import_traces(
    importer: Importer, records: list[Any], name: str, link: Callable[[str], str | None] | None
) -> Export:
    """What a platform's client returned. `link` gives the address of a trace from its id."""
    export = _imported(importer, records, name)
    for item in (*export.items, *export.unanswered):
        if link and (address := link(item["id"])):
            item["link"] = address
    return export


def _imported(importer: Importer, document: Any, name: str) -> Export:
    with damage_reported(name, "the export that it resembles"):
        try:
            export = importer.read(document)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    for what, ids in export.left_out.items():
        export.notes.append(f"left out {what} ({len(ids):,}): {name_some(dict.fromkeys(ids))}.")
    return export


def import_archive(archive: Archive, name: str) -> Export:
    document = inspect_log.unpack(archive, name)
    if document is None:
        raise InputError(
            f"{name}: an archive, but neither an xlsx workbook nor an Inspect log. "
            "Unpack it, or save the table as xlsx or CSV."
        )
    return import_document(document, name)
