"""The files that OpenTelemetry, MLflow and Phoenix wrote of the same three conversations."""

import json

import pandas as pd
import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric

DAYS = {7: 12, 8: 45, 9: 3}
PASSAGES = ["Returns are accepted for 30 days after delivery.", "Opened tea cannot be returned."]
STEPS = Rubric(
    name="policy",
    show=("input", "output", "trajectory"),
    criteria=(Criterion(name="follows_policy"),),
)


@pytest.fixture
def exports(shared):
    return shared / "exports"


def question(order):
    return f"Can I return the kettle from order {order}? Grüße, Ada"


def answer(order):
    return f"Yes, order {order} arrived {DAYS[order]} days ago, so you can return it."


def trajectory(order):
    steps = [
        "\n  ".join(["system: Answer from the policy:", *PASSAGES]),
        f"user: {question(order)}",
        f'assistant calls find_order: {{"order": {order}}}',
        f'tool find_order: {{"order": {order}, "days": {DAYS[order]}}}',
        f"assistant: {answer(order)}",
    ]
    return "\n\n".join(steps)


def joined(exports, names, folder):
    """One file as it is, or several appended to each other."""
    first, *others = (exports / name for name in names.split())
    if not others:
        return first
    (path := folder / "all.json").write_bytes(b"\n".join(p.read_bytes() for p in (first, *others)))
    return path


def by_order(dataset, table, *columns):
    orders = dataset.items.set_index("id")["input"].str.extract(r"(\d)")[0].astype(int)
    rows = table.reindex(columns=["id", *columns]).astype(object).fillna("")
    return sorted((orders[id_], *cells) for id_, *cells in rows.itertuples(index=False))


@pytest.mark.parametrize(
    ("names", "orders", "has_passages"),
    [
        ("otlp/otlp-openinference-traces.jsonl", [7, 8, 9], True),
        ("otlp/otlp-genai-traces.jsonl", [7, 8, 9], False),
        ("otlp/otlp-genai-events-traces.jsonl otlp/otlp-genai-events-logs.jsonl", [7], False),
        ("otlp/otlp-genai-events-logs.jsonl", [7], False),
        ("mlflow/mlflow-traces.jsonl", [7, 8, 9], True),
        ("mlflow/mlflow-traces-dataframe.csv", [7, 8, 9], True),
        ("mlflow/mlflow-rest-batch-get.json", [8], True),
        ("phoenix/phoenix-spans.json", [7, 8, 9], True),
        ("phoenix/phoenix-spans-dataframe.csv", [7, 8, 9], True),
        ("phoenix/phoenix-spans-from-genai.json", [7, 8, 9], False),
    ],
)
def test_every_form_gives_the_same_items(exports, tmp_path, names, orders, has_passages):
    dataset = load_dataset(Sources(dataset=joined(exports, names, tmp_path), rubric=STEPS))
    items = dataset.items
    assert items[["input", "output", "trajectory", "group"]].to_numpy().tolist() == [
        [question(order), answer(order), trajectory(order), "session-ada"] for order in orders
    ]
    assert items["timestamp"].str.fullmatch(r"2026-12-31T00:2\d:\d\d\.\d{3}Z").all()
    assert ("context" in items) == has_passages
    for context in items.get("context", ()):
        assert [line for line in context.splitlines() if line[:1] not in "["] == PASSAGES
    assert not dataset.unread


@pytest.mark.parametrize("name", ["default", "events"])
def test_traces_without_text_are_refused_with_the_setting(exports, name):
    with pytest.raises(InputError, match=r"no text.*CAPTURE_MESSAGE_CONTENT=SPAN_ONLY.*log file"):
        load_dataset(Sources(dataset=exports / f"otlp/otlp-genai-{name}-traces.jsonl"))


def test_passages_without_text_are_named(exports):
    dataset = load_dataset(Sources(dataset=exports / "otlp/otlp-genai-traces.jsonl"))
    assert "passages whose text the trace did not record (3)" in " ".join(dataset.notes)


def test_evaluations_in_a_log_are_verdicts(exports, tmp_path):
    traces, logs = "otlp/otlp-genai-traces.jsonl", "otlp/otlp-genai-logs.jsonl"
    for sources in (
        Sources(dataset=exports / traces, verdicts=(exports / logs,)),
        Sources(dataset=joined(exports, f"{logs} {traces}", tmp_path)),
    ):
        dataset = load_dataset(sources)
        assert by_order(dataset, dataset.verdicts, "label") == [
            (7, "pass"),
            (8, "fail"),
            (9, "pass"),
        ]
        assert dataset.labels.empty


@pytest.mark.parametrize("name", ["mlflow-traces.jsonl", "mlflow-traces-dataframe.csv"])
def test_mlflow_keeps_overridden_and_failed_verdicts(exports, name):
    dataset = load_dataset(Sources(dataset=exports / "mlflow" / name))
    assert by_order(dataset, dataset.labels, "rater", "label", "note") == [
        (7, "ada", "pass", "Checked the date."),
        (7, "bo", "pass", ""),
        (8, "ada", "fail", "45 days have passed."),
        (9, "ada", "pass", ""),
    ]
    verdicts = by_order(dataset, dataset.verdicts, "status", "label")
    assert verdicts == [(7, "ok", "pass"), (8, "ok", "pass"), (9, "error", "")]
    assert dataset.items["reference"].dropna().tolist() == ["No, it is too late."]
    assert dataset.items["latency"].iloc[2] == pytest.approx(0.167, abs=0.001)


def test_a_page_of_search_results_has_texts_but_no_steps(exports):
    page = exports / "mlflow/mlflow-rest-search-page.json"
    dataset = load_dataset(Sources(dataset=page, rubric=STEPS))
    assert dataset.items["output"].tolist() == [answer(8), answer(9)]
    assert "trajectory" in dataset.unread
    assert "more pages follow" in dataset.warnings[0].message


def test_a_search_result_that_is_cut_off_is_not_judged(exports, tmp_path):
    page = json.loads((exports / "mlflow/mlflow-rest-search-page.json").read_text())
    page["traces"][0]["trace_metadata"]["mlflow.traceOutputs"] = '"Yes, order...'
    (path := tmp_path / "page.json").write_text(json.dumps(page))
    dataset = load_dataset(Sources(dataset=path))
    assert dataset.items["output"].tolist() == [answer(8)]
    assert "texts cut off" in dataset.warnings[1].message


@pytest.mark.parametrize(
    "name", ["phoenix-span-annotations.json", "phoenix-annotations-dataframe.csv"]
)
@pytest.mark.parametrize("spans", ["phoenix-spans.json", "phoenix-spans-dataframe.csv"])
def test_phoenix_annotations_find_their_traces(exports, spans, name):
    folder = exports / "phoenix"
    # The one label on another question must not replace Ada's on this one.
    human = (folder / name, folder / "phoenix-trace-annotations.json")
    dataset = load_dataset(Sources(dataset=folder / spans, human=human))
    assert by_order(dataset, dataset.labels, "rater", "label") == [
        (7, "ada", "pass"),
        (8, "ada", "fail"),
        (8, "bo", "fail"),
        (9, "ada", "pass"),
    ]
    assert by_order(dataset, dataset.verdicts, "judge") == [(n, "judgekit:3f2a") for n in DAYS]
    assert "left out 1 row on resolved" in " ".join(dataset.notes)


def test_phoenix_pages_in_one_file_bring_their_notes(exports, tmp_path):
    names = "phoenix/phoenix-spans.json phoenix/phoenix-span-annotations.json"
    dataset = load_dataset(Sources(dataset=joined(exports, names, tmp_path)))
    remark = "Says yes although 45 days have passed."
    assert (8, "bo", remark) in by_order(dataset, dataset.labels, "rater", "note")


def test_phoenix_spans_as_a_dataframe(exports):
    frame = pd.read_csv(exports / "phoenix/phoenix-spans-dataframe.csv", index_col=0)
    frame = frame.rename(columns={"context.span_id.1": "context.span_id"})
    frame["start_time"] = pd.to_datetime(frame["start_time"])
    assert load_dataset(Sources(dataset=frame)).items["output"].tolist() == [*map(answer, DAYS)]


def test_our_own_annotations_are_no_labels_whatever_their_kind(exports, tmp_path):
    text = (exports / "phoenix/phoenix-annotations-dataframe.csv").read_text()
    (path := tmp_path / "annotations.csv").write_text(text.replace(",LLM,", ",HUMAN,"))
    dataset = load_dataset(Sources(dataset=path))
    assert {*dataset.labels["rater"]} == {"ada", "bo"}
    assert dataset.verdicts["judge"].tolist() == ["judgekit:3f2a"] * 3
