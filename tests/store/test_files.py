import errno
from pathlib import Path

import pytest

from judgekit.schema.errors import IncompleteError, InputError
from judgekit.schema.ledger import Ledger
from judgekit.store.files import read_stored, replacing


def test_a_write_that_fails_leaves_the_old_file_and_no_draft():
    path = Path("kept.json")
    path.write_text("old")
    with pytest.raises(IncompleteError, match="disk is full"), replacing(path) as draft:
        draft.write_text("half of the n")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (path.read_text(), list(Path().iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 1, "attempts": [', "not a whole ledger"),
        ("", "not a whole ledger"),
        ("[]", "not a judgekit ledger"),
        ('{"format": 2}', "format 2.*Upgrade judgekit"),
        ('{"format": 1, "attempts": 3}', "ledger.json, attempts"),
    ],
)
def test_a_torn_foreign_or_newer_file_is_refused_with_its_cause(content, message):
    Path("ledger.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_stored(Path("ledger.json"), Ledger, "ledger")
