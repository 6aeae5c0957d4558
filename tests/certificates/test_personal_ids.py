"""A certificate is committed, so an id that is somebody's address is kept there as a digest."""

import json
from pathlib import Path

import pytest

import judgekit
from judgekit.schema.certificate import committable
from tests.support.changing import edit
from tests.support.project import RUBRIC, lenient, right, sums


@pytest.fixture
def table():
    Path("rubric.yaml").write_text(RUBRIC)
    table = sums(60)
    table["id"] = [f"{id_}@example.com" if n % 4 else id_ for n, id_ in enumerate(table["id"])]
    table.to_csv("sums.csv", index=False)
    return table


def committed():
    return "".join(file.read_text() for file in Path("certificates").rglob("*.json"))


def test_anchors_are_found_again_and_named_without_their_addresses_in_git(table):
    state = {"judge": right}

    def judge(item):
        return state["judge"](item)

    options = {"judge": judge, "report": False}
    path = judgekit.validate("sums.csv", rubric="rubric.yaml", **options).certificate
    table[::-1].to_csv("sums.csv", index=False)
    assert judgekit.audit(path, **options).decision == "stable"
    judgekit.validate("sums.csv", rubric="rubric.yaml", **options)
    assert len(json.loads(Path(path).read_text())["audits"]) == 1
    state["judge"] = lenient
    drift = judgekit.audit(path, **options)
    assert drift.decision == "drift" and "s3@example.com" in Path(drift.changed_file).read_text()
    assert "@example.com" not in committed() and '"s0"' in committed()


def test_an_earlier_certificate_loses_the_addresses_at_its_next_audit(table):
    table.assign(judge=table["human"]).to_csv("sums.csv", index=False)
    path = Path(judgekit.validate("sums.csv", report=False).certificate)
    fields = json.loads(path.read_text())
    fields["baseline"]["ids"] = table["id"].tolist()
    path.write_text(json.dumps(fields))
    audit = judgekit.audit(path, report=False)
    assert (audit.decision, audit.results[0].n) == ("stable", 60)
    assert "@example.com" not in committed()


def test_the_reason_of_a_withdrawal_names_no_address(table):
    options = {"judge": right, "report": False}
    path = judgekit.validate(
        "sums.csv", rubric="rubric.yaml", baseline_runs=1, **options
    ).certificate
    edit(path, lambda fields: fields["baseline"].update(checksums="0" * 8 * 60))
    assert "s1@example.com" in judgekit.audit(path, **options).reason
    assert "anchors differently" in committed() and "@example.com" not in committed()


def test_only_addresses_and_phone_numbers_are_hidden():
    ids = ["7", "81+2+gpt-4", "ann@shop.com", "ann%40shop.com/3", "+14025551234"]
    kept = committable(ids)
    assert [a == b for a, b in zip(ids, kept, strict=True)] == [True, True, False, False, False]
    assert committable(kept) == kept
