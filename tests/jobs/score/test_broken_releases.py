"""However a broken release is disguised, the gate stops it; and it lets ordinary work through."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, assume, given, seed, settings
from hypothesis import strategies as st

from judgekit.schema.errors import InputError
from tests.support import releases as ways
from tests.support.releases import Case, answers, as_chats, broken, repeated
from tests.support.scoring import RUBRIC, score

STORED = st.sampled_from(["outputs", "save_baseline", "out", "run"])
LENIENT = st.sampled_from([True, True, False])
SEEDED = settings(
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
EQUAL = broken(share=0)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("certified"))
        patch.setenv("JUDGEKIT_HOME", "home")
        return str(Path(ways.certified_judge()).resolve())


@pytest.fixture
def gate(certificate):
    return lambda case, **options: case.gate(certificate, **{"max_drop": 0.05} | options)


def blockers(result):
    return {each.code: each for each in result.blockers}


@pytest.mark.parametrize("disguise", ways.DISGUISES)
def test_no_broken_release_gets_through(gate, disguise):
    @seed(ways.DISGUISES.index(disguise))
    @settings(SEEDED, max_examples=1)
    @given(st.integers(0, 99), st.floats(0.25, 0.6), STORED, LENIENT, st.sampled_from([0, 0.05]))
    def is_stopped(order, share, stored, lenient, max_drop):
        assume(order)  # the first example is the plainest, which each row's own test has
        case = disguise(broken(100, share, order))
        if order % 2:
            case = replace(case, new=case.new.sample(frac=1, random_state=order))
        result = gate(case, stored=stored, max_drop=max_drop, allow_inconclusive=lenient)
        if isinstance(result, InputError):
            assert disguise in (ways.weaker_opponent, ways.all_unsafe), result
        else:
            assert result.decision != "pass"
            assert result.exit_code != 0

    is_stopped()


@seed(0)
@settings(SEEDED, max_examples=3)
@given(st.integers(0, 119), STORED, st.booleans(), st.booleans())
def test_an_equal_release_under_a_new_name_with_a_prompt_retired_passes(
    gate, retired, stored, are_chats, lenient
):
    old, new = EQUAL.old, EQUAL.new.drop(retired).sample(frac=1, random_state=retired)
    new = new.assign(id=range(len(new)), date="2031-01-02")
    case = Case(as_chats(old), as_chats(new, "Be thorough.")) if are_chats else Case(old, new)
    result = gate(case, stored=stored, allow_inconclusive=lenient)
    assert (result.decision, result.exit_code, result.against[0].missing) == ("pass", 0, 1)
    assert result.next_command is None


def test_a_new_system_prompt_hides_no_crash(gate):
    result = gate(ways.new_system_prompt_and_crash(broken(share=0.4)))
    (change,) = result.against
    assert (result.decision, change.paired, change.missing) == ("inconclusive", True, 60)
    assert blockers(result)["missing_items"].facts["items"] == 60


def test_agent_runs_that_call_another_tool_keep_their_partners(gate):
    case = Case(answers([True] * 100), answers(np.arange(100) >= 30))
    (change,) = gate(ways.wrong_tool(case), stored="save_baseline").against
    assert (change.decision, change.before.value, change.after.value) == ("fail", 1, 0.7)


@pytest.mark.parametrize("has_texts", [True, False])
def test_appended_rows_count_and_block_a_drop_that_they_water_down(gate, has_texts):
    case = ways.appended_rows(broken(share=0.4))
    if not has_texts:
        case = Case(case.old[["id", "judge"]], case.new[["id", "judge"]])
    result = gate(case, max_drop=0.35)
    assert result.against[0].difference.value == pytest.approx(-0.2 if has_texts else 0)
    assert (result.decision, [*blockers(result)]) == ("inconclusive", ["stale_outputs"])


@pytest.mark.parametrize(
    ("looks", "why"),
    [
        (ways.last_after_a_look(broken()).looks, "these very outputs"),
        ((broken().old[:20],), "another suite"),
        ((broken().old[["id", "judge"]],), "only their ids"),
    ],
)
def test_last_is_refused_where_it_may_not_be_the_last_release(gate, looks, why):
    result = gate(replace(broken(), looks=looks))
    assert (result.decision, result.exit_code) == ("refused", 1)
    assert why in result.reason


def test_last_serves_from_one_release_to_the_next_but_not_after_a_mere_comparison(gate):
    assert gate(replace(EQUAL, looks=())).decision == "pass"
    score(broken().new, against=EQUAL.old, rubric=RUBRIC)
    again = broken().new.assign(output="Generated again")
    assert "only looked" in score(again, against="last", max_drop=0.05, rubric=RUBRIC).reason


def test_pairs_need_the_same_opponent_or_its_name(gate):
    case = ways.weaker_opponent(broken())
    assert "output_b is another text than it was in 120 pairs" in str(gate(case))
    same = replace(case, new=case.new.assign(output_b=case.old["output_b"]))
    assert gate(same, stored="save_baseline").decision == "pass"
    old, new = (each.assign(model_b="prod") for each in (case.old, case.new))
    assert gate(replace(case, old=old, new=new)).decision == "pass"


@pytest.mark.parametrize(("disguise", "outside"), [(ways.padding, 120), (ways.unseen_slice, 36)])
def test_items_outside_the_scope_count_as_unanswered(gate, disguise, outside):
    result = gate(disguise(broken()))
    assert (result.decision, result.against[0].unanswered_after) == ("inconclusive", outside)
    assert blockers(result)["too_many_unanswered"].facts["out_of_scope"] == outside


def test_failures_outside_the_scope_count_only_where_no_pass_is_left_out(gate):
    padded = ways.padding(EQUAL)
    same_verdicts = gate(replace(padded, new=padded.new.assign(judge=EQUAL.new["judge"])))
    assert (same_verdicts.exit_code, same_verdicts.against[0].difference) == (3, None)
    (change,) = gate(replace(padded, new=padded.new.assign(judge="fail"))).against
    assert (change.decision, change.before.value, change.after.value) == ("fail", 0.9, 0)


@pytest.mark.parametrize("withheld", ["input", "output"])
def test_a_withheld_text_makes_no_item_too_short(withheld):
    labelled = answers(np.arange(120) % 2 == 0).drop(columns="model")
    if withheld == "output":
        labelled = labelled.rename(columns={"input": "output", "output": "input"})
    certificate = ways.certify(labelled.assign(human=labelled["judge"]), rubric=RUBRIC)
    assert score(labelled.drop(columns=withheld), certificate=certificate).unmeasured == {}
    other = "input" if withheld == "output" else "output"
    long = labelled.drop(columns=withheld).assign(**{other: labelled[other] * 400})
    assert score(long, certificate=certificate).unmeasured == {
        "far longer than any calibrated item": 120
    }
    short = labelled.assign(**{withheld: labelled["id"]})
    assert score(short, certificate=certificate).unmeasured == {
        "far shorter than any calibrated item": 120
    }


def test_a_new_model_or_date_is_in_scope_even_where_it_was_named():
    old, new = EQUAL.old.assign(day="2031-01-01"), EQUAL.new.assign(day="2031-01-02")
    labelled = old.assign(judge=["pass", "fail"] * 60, human=["pass", "fail"] * 60)
    certificate = ways.certify(labelled, rubric=RUBRIC, by=["model", "day"])
    assert Case(old, new).gate(certificate, max_drop=0.05, by=["model", "day"]).decision == "pass"


def test_abstentions_above_the_cap_block_even_on_identical_outputs_until_labelled(gate):
    old = ways.abstentions(EQUAL).old
    result = gate(Case(old, old))
    assert result.decision == "inconclusive"
    assert blockers(result)["too_many_unanswered"].facts["cap"] == 0.1
    filled = old.assign(human=EQUAL.old["judge"].where(old["judge"] == "insufficient"))
    assert gate(Case(filled, filled)).decision == "pass"


def test_hard_cases_are_listed_and_a_shown_drop_among_them_fails(gate):
    result = gate(ways.hard_cases_fall(broken(share=0.25)), stored="save_baseline")
    usual, hard = result.against
    assert (result.decision, usual.decision, hard.decision) == ("fail", "pass", "fail")
    assert (hard.hard_cases, hard.difference.value, hard.difference.n) == (True, -1, 30)
    assert [item.hard_case for item in result.old_release.worse_items] == [True] * 30


def test_one_hard_case_that_fell_and_one_that_is_gone_block_nothing(gate):
    old = answers([True] * 120).assign(hard_case=np.arange(120) < 20)
    result = gate(Case(old, answers(np.arange(120) != 1, "v2")[1:]))
    assert (result.decision, len(result.old_release.worse_items)) == ("pass", 1)


def test_a_bare_drop_is_refused_where_a_criterion_has_categories(gate):
    case = ways.all_unsafe(broken())
    assert "has categories" in str(gate(case))
    assert gate(case, max_drop={"score": 0.05, "safety.safe": 0.05}).decision == "fail"
    assert gate(case, ungated="safety").decision == "pass"


def test_the_printed_code_retires_the_missing_items_and_the_printed_command_none(cli, certificate):
    score(EQUAL.old, certificate=certificate, save_baseline="baseline.csv")
    EQUAL.new[20:].to_csv("new.csv", index=False)
    asked = "score", "new.csv", "--certificate", certificate, "--against", "baseline.csv"
    first = cli(*asked, "--max-drop", "0.05", "--allow-inconclusive", "--json", "--no-report")
    assert "--retire" not in first.json["next_command"]
    code = next(
        f["facts"]["retire"] for f in first.json["findings"] if f["code"] == "missing_items"
    )
    command = (
        *shlex.split(first.json["next_command"])[1:],
        "--retire",
        code,
        "--json",
        "--no-report",
    )
    after = cli(*command)
    assert (first.code, after.code, after.json["decision"]) == (3, 0, "pass")
    assert after.json["old_release"]["retired"] == 20
    lines, piped = Path("new.csv").read_text(), ("score", "-", *asked[2:], "--max-drop", "0.05")
    again = cli(*piped, "--json", "--no-report", stdin=lines).json["next_command"]
    assert cli(*shlex.split(again)[1:], "--retire", code, "--no-report", stdin=lines).code == 0
    EQUAL.new[21:].to_csv("new.csv", index=False)
    assert cli(*command).code == 3


def test_a_system_that_is_gone_blocks_until_it_is_retired(gate):
    both = pd.concat([EQUAL.old, EQUAL.new.assign(id="b" + EQUAL.new["id"])])
    case = Case(both, EQUAL.new)
    code = blockers(gate(case))["missing_items"].facts["retire"]
    assert gate(case, retire=code).decision == "pass"


@pytest.mark.parametrize(("before", "after"), [(1, 3), (5, 3)])
def test_unequal_numbers_of_runs_all_count_and_none_is_missing(gate, before, after):
    new = repeated(answers([True] * 120, "v2"), after)
    new.loc[new.index[-3:], "judge"] = "fail"
    result = gate(Case(repeated(answers([True] * 120), before), new), max_drop=0.06)
    (change,) = result.against
    assert (result.decision, change.missing, change.added, change.worse > 2) == ("pass", 0, 0, True)


def test_a_baseline_has_no_text_and_no_column_that_nobody_named():
    calls = EQUAL.old.rename(columns={"judge": "label"}).assign(
        judge="j", reasoning="It says so.", customer=["Ann", "Bob"] * 60, cost=0.25
    )
    score(calls, rubric=RUBRIC, save_baseline="unnamed.csv", out="rows.csv")
    assert "Ann" in Path("rows.csv").read_text()
    columns = ["id", "criterion", "status", "label", "model", "calibrated"]
    assert [*pd.read_csv("unnamed.csv")] == [*columns, "text_digest", "fingerprint"]
    score(calls, rubric=RUBRIC, save_baseline="unnamed.csv", by="topic")
    assert [*pd.read_csv("unnamed.csv")][-1] == "slice:topic"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"save_baseline": "notes.csv"}, "--save-baseline: notes.csv exists"),
        ({"save_baseline": "notes.csv", "against": "notes.csv", "force": True}, "an input"),
        ({"save_baseline": "new.csv", "out": "new.csv"}, "both name"),
    ],
)
def test_a_baseline_replaces_nobodys_work(options, message):
    Path("notes.csv").write_text("id,note\n1,mine\n")
    with pytest.raises(InputError, match=message):
        score(EQUAL.old, **options)
    assert "mine" in Path("notes.csv").read_text()


def test_rows_that_know_a_chat_only_as_a_whole_still_pair():
    case = ways.wrong_tool(broken())
    rows = score(case.old, rubric=RUBRIC).scores()
    digests = rows["text_digest"].str.replace(r" chat\.\S+", "", regex=True)
    rows.assign(text_digest=digests).to_csv("old.csv", index=False)
    (change,) = score(case.new, rubric=RUBRIC, against="old.csv", max_drop=0.05).against
    assert (change.decision, change.missing, change.worse) == ("fail", 0, 36)


def test_labels_by_id_alone_do_not_overrule_a_raw_drop():
    case = ways.leftover_labels(broken(share=0.1))
    result = score(case.new, against=case.old, max_drop=0.05, rubric=RUBRIC, **case.options)
    assert (result.decision, [*blockers(result)]) == ("inconclusive", ["raw_score_fell"])


def test_another_served_model_blocks_where_no_certificate_covers_both():
    old, new = (
        items.rename(columns={"judge": "label"}).assign(judge="j", served_model=name)
        for items, name in ((EQUAL.old, "j-1"), (EQUAL.new, "j-2"))
    )
    result = score(new, against=old, max_drop=0.05, rubric=RUBRIC)
    assert (result.decision, [*blockers(result)]) == ("inconclusive", ["served_model_changed"])


def conversations(ends, follow_up="And then?"):
    """Each chat has three exchanges, less the turns from its end on, and the judge passes it."""

    def chat(number, end):
        said = [f"Question {number}", "One", "Why?", "Two", follow_up, "Three", "Thanks!"]
        turns = zip(["user", "assistant"] * 4, said[:end], strict=False)
        return json.dumps([{"role": role, "content": text} for role, text in turns])

    chats = [chat(number, end) for number, end in enumerate(ends)]
    return pd.DataFrame({"id": range(len(ends)), "messages": chats, "judge": "pass"})


@pytest.mark.parametrize(
    ("new", "missing"),
    [
        (conversations([3] * 100), 100),
        (conversations([6] * 60 + [5] * 20 + [4] * 20), 40),
        (conversations([7] * 100), 0),
        (conversations([6] * 60 + [4] * 40, "A simulated user's own words"), 0),
    ],
)
def test_a_chat_that_stops_before_its_last_reply_is_missing(new, missing):
    result = score(new, against=conversations([6] * 100), max_drop=0.05, allow_inconclusive=True)
    assert (result.against[0].missing, result.exit_code) == (missing, 3 if missing else 0)


def test_the_last_releases_file_of_verdicts_passes_no_new_outputs():
    new, verdicts = EQUAL.new.drop(columns="judge"), EQUAL.old[["id", "judge"]]
    options = {"against": EQUAL.old, "max_drop": 0.05, "rubric": RUBRIC}
    assert [*blockers(score(new, verdicts=verdicts, **options))] == ["stale_verdicts"]
    assert score(new, verdicts=verdicts.assign(output=new["output"]), **options).decision == "pass"


@pytest.mark.parametrize("stored", ["outputs", "baseline"])
def test_outputs_are_withheld_only_if_the_old_release_had_none_either(stored):
    def against(old):
        if stored == "baseline":
            score(old, rubric=RUBRIC, save_baseline="old.csv")
        new, old = EQUAL.new.drop(columns="output"), "old.csv" if stored == "baseline" else old
        return score(new, against=old, max_drop=0.05, rubric=RUBRIC)

    lost = against(EQUAL.old)
    assert (lost.exit_code, [*blockers(lost)]) == (3, ["outputs_lost"])
    assert against(EQUAL.old.drop(columns="output")).decision == "pass"


def test_a_release_that_was_stopped_is_not_saved_as_the_baseline(gate):
    result = gate(broken(), save_baseline="next.csv")
    assert (result.baseline, Path("next.csv").exists()) == (None, False)
    assert "No baseline was saved" in str(result)


def test_a_baseline_with_labels_is_not_replaced_by_one_without():
    score(EQUAL.old.assign(human=EQUAL.old["judge"]), save_baseline="old.csv")
    with pytest.raises(InputError, match="holds raters' labels"):
        score(EQUAL.old, save_baseline="old.csv")


def test_a_system_with_a_new_name_shows_its_score_and_that_it_is_not_gated(gate):
    def beside(items, name):
        return pd.concat([EQUAL.old, items.assign(id="b" + items["id"], model=name)])

    result = gate(Case(beside(EQUAL.new, "b"), beside(EQUAL.new.assign(judge="fail"), "c")))
    assert (result.against[-1].system, result.against[-1].after.value) == ("c", 0)
    assert any("Not gated" in warning for warning in result.warnings)
    assert "not compared" in result.markdown()


def test_retiring_a_system_lets_no_renamed_one_through(gate):
    old = pd.concat([EQUAL.old, EQUAL.new.assign(id="b" + EQUAL.new["id"], model="b")])
    code = blockers(gate(Case(old, EQUAL.old)))["missing_items"].facts["retire"]
    renamed = EQUAL.new.assign(id="b" + EQUAL.new["id"], model="c", judge="fail")
    result = gate(Case(old, pd.concat([EQUAL.old, renamed])), retire=code)
    assert result.decision == "inconclusive"
    assert "c may have taken its place" in blockers(result)["missing_items"].message
