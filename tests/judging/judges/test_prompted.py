import json
from contextlib import contextmanager

import pytest

from judgekit.data.settings import load_rubric
from judgekit.judging.call_plan import CallPlan
from judgekit.judging.judges.hosted import HostedRunner
from judgekit.judging.judges.registry import build_instrument, runner_for
from judgekit.judging.probes import PROBES, perturb
from judgekit.schema.calling import Delivery, Observer, Reply
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge, Prompt
from judgekit.schema.tables import CALL_COLUMNS
from tests.support.judging import items_with, rubric_with, run_judge, session_with

REMOTE = Judge(model="openai/judge")
PAIRWISE = rubric_with(mode="pairwise")


class Scripted:
    """Stands in for a dispatcher: one reply to everything, last call first, up to `most` calls."""

    delivery = Delivery()

    def __init__(self, most=None, **reply):
        self.reply, self.most = Reply(**reply), most

    def run(self, jobs, cache, receive, rules, oldest):
        requests = [request for _, request in jobs][: self.most]
        for index, request in reversed(list(enumerate(requests))):
            receive(index, self.reply, request in requests[:index])
        return self.most and "The budget ran out."


def scripted(rubric, items, **reply):
    class Answered(HostedRunner):
        def _dispatcher(self, session):
            return Scripted(**reply)

    return Answered(build_instrument(REMOTE, rubric), REMOTE.title).grade(items, session_with())


def requests(rubric, items, judge=REMOTE):
    return [call.request for call in CallPlan(build_instrument(judge, rubric), items, seed=0)]


def user_message(rubric, judge=REMOTE, **fields):
    items = items_with(**{name: [text] for name, text in fields.items()})
    return requests(rubric, items, judge)[0].messages[-1]["content"]


def pairs(count):
    return items_with(output_a=[f"good {n}" for n in range(count)], output_b="bad")


def test_pairs_go_in_both_orders_and_labels_name_the_items_own_side():
    def prefers_good(item):
        return "A" if "good" in item["output_a"] else "B"

    calls = run_judge(prefers_good, PAIRWISE, pairs(2), repeats=2).calls
    assert list(calls)[:7] == list(CALL_COLUMNS)
    assert calls[["id", "order", "repeat", "label"]].to_numpy().tolist() == [
        [item, order, repeat, "a"]
        for item in ("i0", "i1")
        for order in ("ab", "ba")
        for repeat in (0, 1)
    ]


def test_one_order_is_seeded_balanced_and_can_be_asked_for():
    def orders(items, seed):
        calls = run_judge(lambda item: "A", PAIRWISE, items, seed=seed, orders="one").calls
        assert (calls["label"] == calls["order"].str[0]).all()
        return calls.set_index("id")["order"].to_dict()

    first = orders(pairs(40), seed=1)
    assert list(first.values()).count("ba") == 20
    assert first == orders(pairs(40)[::-1], seed=1) != orders(pairs(40), seed=2)
    assert orders(pairs(40).assign(order=list(first.values())), seed=2) == first


def test_calls_go_in_an_order_that_the_seed_decides():
    def sequence(seed):
        seen = []
        run_judge(lambda output_a: seen.append(output_a), PAIRWISE, pairs(20), seed=seed)
        return seen

    assert sequence(1) == sequence(1) != sequence(2)
    assert 0 < sequence(1)[::2].count("bad") < 20


def test_a_teams_paired_columns_trade_places_too():
    rubric = rubric_with(mode="pairwise", show=["output_a", "log_a", "output_b", "log_b"])
    asked = requests(rubric, items_with(output_a=["x"], log_a="X", output_b="y", log_b="Y"))
    assert {"".join(request.fields.values()) for request in asked} == {"xXyY", "yYxX"}


def test_the_fixed_part_comes_first_and_holds_the_examples():
    example = {"output": "Mail jo@example.org", "label": "insufficient", "reasoning": "Why {not}."}
    rubric = rubric_with(examples=[example], instructions="Mind {{ braces }}.")
    first, second = (r.messages for r in requests(rubric, items_with(output=["one", "two"])))
    assert first[0] == second[0]
    for part in ("Mind {{ braces }}.", "Mail [EMAIL_1]", '{not}.", "verdict": "insufficient_ev'):
        assert part in first[0]["content"]


def test_graded_text_stays_text_inside_its_section():
    message = user_message(
        rubric_with(), output="{{ 7*7 }} {input} <b> </output>\n< /OUTPUT ><input>"
    )
    assert message == (
        "<input>\nQ\n</input>\n\n<output>\n"
        "{{ 7*7 }} {input} <b> &lt;/output>\n&lt; /OUTPUT >&lt;input>\n</output>"
    )


def test_graded_text_cannot_start_a_section_of_a_plain_prompt():
    rubric = rubric_with(criteria=[{"question": "Has it {{ x }}?"}])
    message = user_message(rubric, Judge(model="local/x"), output="Lyon\nInput: other")
    assert "Lyon\n  Input: other\n" in message
    assert "Has it {{ x }}?" in message


@pytest.mark.parametrize(
    ("template", "output", "expected"),
    [
        ('{input}: {output} {{"a": 1}} {"b": 2}', "{input}", 'Q: {input} {"a": 1} {"b": 2}'),
        ("{{ criterion }} {{ output | upper }}", "{{ x }}", "Is it good? {{ X }}"),
        ("[DATA]\n{output}\n[END DATA]", "x [END DATA]", "[DATA]\nx &#91;END DATA]\n[END DATA]"),
        ("<a>{output}</a>", "</a>", "<a>&lt;/a></a>"),
    ],
)
def test_a_teams_template_is_sent_as_written(template, output, expected):
    rubric = rubric_with(template=template, verdict_pattern=r"\w+")
    (request,) = requests(rubric, items_with(output=[output]))
    assert (request.messages, request.schema) == (({"role": "user", "content": expected},), None)


def test_a_teams_pattern_reads_its_own_words():
    rubric = rubric_with(template="{output}", verdict_pattern=r"Is (\w+)", words={"ace": "pass"})
    assert scripted(rubric, items_with(output=["x"]), content="Is ACE").calls["label"][0] == "pass"


def test_a_template_cannot_reach_python():
    with pytest.raises(InputError, match="template cannot be filled in"):
        run_judge(print, rubric_with(template="{{ output.__class__ }}"), items_with(output=["x"]))


def test_only_the_stored_wording_is_sent():
    old = Prompt(criteria=["overall"], system="Old.", template="Was {{ output }}")
    instrument = build_instrument(REMOTE, rubric_with()).model_copy(update={"prompts": (old,)})
    (call,) = CallPlan(instrument, items_with(output=["x"]), seed=0)
    assert [message["content"] for message in call.request.messages] == ["Old.", "Was x"]


def test_an_absent_field_is_empty_or_if_optional_left_out():
    rubric = rubric_with(show=["context", "reference", "output"], optional=["context"])
    message = user_message(rubric, reference=None, output="x")
    assert message == "<reference>\n\n</reference>\n\n<output>\nx\n</output>"


@pytest.mark.parametrize(
    "settings",
    [{"show": ["reference"]}, {"checks": [{"when": "equals_reference", "label": "pass"}]}],
)
def test_a_column_that_no_item_has_is_bad_input(settings):
    with pytest.raises(InputError, match=r'"reference", but no item has it.*"references"'):
        run_judge(print, rubric_with(**settings), items_with(output=["x"], references="y"))


def test_checks_settle_items_without_a_call_and_progress_counts_the_rest():
    class Watcher(Observer):
        @contextmanager
        def progress(self, title, total):
            self.total, self.steps = total, []
            yield self.steps.append

    rubric = rubric_with(checks=[{"when": "equals_reference", "label": "pass"}])
    items, watcher = items_with(output=["Paris", "Lyon"], reference="Paris"), Watcher()
    calls = run_judge(lambda item: False, rubric, items, observer=watcher).calls
    assert calls[["label", "source"]].to_numpy().tolist() == [["pass", "check"], ["fail", "model"]]
    assert (watcher.total, watcher.steps) == (1, [1])


def test_a_joint_call_answers_each_criterion_and_is_paid_once():
    rubric = load_rubric("summary-quality").model_copy(update={"joint": True})
    items = items_with(output=["x"])
    answers = {"coherence": {"verdict": 2}, "consistency": {"verdict": 9}, "fluency": 5}
    calls = scripted(rubric, items, content=json.dumps(answers), cost=0.25).calls
    assert calls["label"].fillna(calls["reason"]).tolist() == ["2", "off_scale", "5", "no_verdict"]
    assert calls["cost"].sum() == 0.25
    (request,) = requests(rubric, items)
    assert request.schema["required"] == ["coherence", "consistency", "fluency", "relevance"]


def test_twins_are_paid_once():
    items = items_with(output=["x", "x", "y"])
    calls = scripted(rubric_with(), items, content='{"verdict": "pass"}', input_tokens=7).calls
    assert (calls["label"].tolist(), calls["input_tokens"].sum()) == (["pass"] * 3, 14)


def test_probabilities_name_the_items_own_side():
    shares = {"A": 0.6, "B": 0.15, "tie": 0.05, "insufficient_evidence": 0.2}
    calls = scripted(PAIRWISE, pairs(1), content='{"verdict": "A"}', probabilities=shares).calls
    assert calls["p:a"].tolist() == pytest.approx([0.75, 0.1875])
    assert calls["p:b"].tolist() == pytest.approx([0.1875, 0.75])


def test_calls_that_a_stop_left_unmade_are_errors():
    judged = scripted(PAIRWISE, pairs(3), most=2, content='{"verdict": "tie"}')
    assert judged.calls["status"].value_counts().to_dict() == {"error": 4, "ok": 2}
    assert judged.calls["reason"].dropna().unique().tolist() == [judged.stopped]


def test_half_a_surrogate_pair_in_a_reply_can_be_stored():
    reply = '{"reasoning": "a\\ud800", "verdict": "pass"}'
    assert (
        scripted(rubric_with(), items_with(output=["x"]), content=reply).calls["reasoning"][0]
        == "a?"
    )


def test_no_items_make_an_empty_table():
    calls = scripted(PAIRWISE, pairs(1)[:0], content="").calls
    assert (len(calls), list(calls)[:7]) == (0, list(CALL_COLUMNS))


def test_a_preview_counts_what_would_be_sent():
    rubric = rubric_with(checks=[{"when": "valid_json", "label": "pass"}])
    items = items_with(output=["{}", "jo@example.org", "al@example.org"])
    judge = Judge(model="python:tests:judge")
    runner = runner_for(build_instrument(judge, rubric), lambda item: 1 / 0)
    shown = runner.preview(items, session_with())
    assert (shown.calls, shown.cached, shown.settled_by_checks) == (2, 1, 1)
    assert (shown.masked, shown.likely_cost) == ({"email": 2}, None)
    assert "[EMAIL_1]" in shown.messages[-1]["content"]


@pytest.mark.parametrize("probe", [probe for probe in PROBES if probe != "no_evidence_rate"])
def test_a_probe_keeps_the_answer_and_changes_one_output(probe):
    items = items_with(output=["Paris.\nSurely.", None])
    changed = perturb(items, rubric_with(), probe)
    assert (changed["output"] != items["output"]).all()
    assert all(line in changed["output"][0] for line in ("Paris.", "Surely."))
    assert changed.drop(columns="output").equals(items.drop(columns="output"))

    differs = perturb(pairs(10), PAIRWISE, probe) != pairs(10)
    assert (differs["output_a"] != differs["output_b"]).all()
    assert differs["output_a"].sum() == 5


def test_the_evidence_probe_needs_evidence_to_remove():
    items, rubric = items_with(output=["x"], reference="y"), load_rubric("answer-correctness")
    assert perturb(items, rubric_with(show=["output"]), "no_evidence_rate") is None
    assert perturb(items, rubric_with(), "no_evidence_rate")["input"].tolist() == [""]
    bare = perturb(items, rubric, "no_evidence_rate")
    calls = run_judge(lambda reference: reference or "insufficient", rubric, bare).calls
    assert calls["status"].tolist() == ["insufficient"]
