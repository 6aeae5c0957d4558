"""The files that a certificate rests on change only when their successor passes."""

from pathlib import Path

import pytest

import judgekit
from judgekit import InputError
from judgekit.data.settings import read_judge
from tests.jobs.improve.test_improve import erring, improve, lenient, recorded
from tests.support.prebuilt import prebuilt

JUDGE = Path("better/judge.yaml")


@pytest.fixture
def first():
    return improved()


@prebuilt
def improved():
    recorded(100, mine=lenient, other=lenient, coin=erring(0.5))
    result = improve("sums", judge="recorded/mine", name="support")
    assert (result.decision, Path(result.judge_file)) == ("pass", JUDGE)
    return result


def holds(certificate):
    return judgekit.score("sums", certificate=certificate, report=False).calibrated


def test_a_judge_that_fails_is_written_beside_the_certified_one(first):
    before = JUDGE.read_bytes()
    for _ in range(2):
        second = improve("sums", judge="recorded/coin", name="support")
        assert (second.decision, Path(second.judge_file).name) == ("fail", "judge-2.yaml")
    assert read_judge(second.judge_file).model == "recorded/coin"
    assert JUDGE.read_bytes() == before and holds(first.certificate)


def test_a_successor_that_passes_takes_its_place(first):
    before = JUDGE.read_bytes()
    second = improve("sums", judge="recorded/other", name="support")
    assert (Path(second.judge_file), second.certificate) == (JUDGE, first.certificate)
    assert read_judge(JUDGE).members[0].model == "recorded/other" and holds(second.certificate)
    assert {path.name for path in JUDGE.parent.iterdir()} == {"judge.yaml", "judge-before-1.yaml"}
    assert JUDGE.with_stem("judge-before-1").read_bytes() == before


def test_a_pass_under_another_name_leaves_the_first_certificate_whole(first):
    second = improve("sums", judge="recorded/other", name="trial")
    assert Path(second.judge_file).name == "judge-2.yaml"
    assert holds(first.certificate) and holds(second.certificate)


@pytest.mark.parametrize("is_edit", [True, False])
def test_a_judge_file_with_the_users_work_takes_force(first, is_edit):
    JUDGE.write_text((JUDGE.read_text() if is_edit else "model: recorded/x\n") + "# Mine.\n")
    with pytest.raises(InputError, match="--force"):
        improve("sums", judge="recorded/other", name="support")
    assert "Mine" in JUDGE.read_text()
    improve("sums", judge="recorded/other", name="support", force=True)
    assert "Mine" not in JUDGE.read_text()
