"""Images reach a judge that can see them. Whatever a judge would not see is refused."""

import json
from base64 import b64decode, b64encode
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.certificates.drift.anchors import text_checksums
from judgekit.data.dataset import load_dataset
from judgekit.data.tidy.item_texts import item_texts
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.schema.media import MARKER
from judgekit.schema.rubric import Rubric
from tests.support.endpoint import PASS, Endpoint

DATA = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
PNG, URI = b64decode(DATA), f"data:image/png;base64,{DATA}"
OTHER_URI = f"data:image/png;base64,{b64encode(PNG + b'.').decode()}"
RUBRIC = Rubric(name="r", criteria=[{"question": "Right?"}], blinding={"patterns": [r"\d"]})
ANTHROPIC = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}


def at(url):
    return {"type": "image_url", "image_url": {"url": url}}


def dataset(part):
    """A file with one chat, beside an image, a text file and a link that leads outside."""
    folder = Path("data")
    if not folder.exists():
        (folder / "images").mkdir(parents=True)
        (folder / "images" / "dot.png").write_bytes(PNG)
        (folder / "notes.png").write_text("not an image")
        Path("outside.png").write_bytes(PNG)
        (folder / "link.png").symlink_to(Path("outside.png").resolve())
    asked = {"role": "user", "content": [{"type": "text", "text": "Colour?"}, part]}
    chat = [asked, {"role": "assistant", "content": "Red."}]
    (folder / "items.jsonl").write_text(json.dumps({"id": "a", "messages": chat}))
    return folder / "items.jsonl"


def score(items, judge, rubric=RUBRIC, **options):
    return judgekit.score(items, judge=judge, rubric=rubric, uncalibrated=True, **options)


@pytest.mark.parametrize(
    "part",
    [
        at(URI),
        at("images/dot.png"),
        {"type": "input_image", "image_url": URI, "detail": "auto", "file_id": None},
        ANTHROPIC,
        {"inlineData": {"mimeType": "image/png", "data": DATA}},
        {"text": None, "inline_data": {"mime_type": "image/png", "data": DATA.replace("/", "_")}},
        {"type": "image", "base64": DATA, "mime_type": "image/png"},
        {"type": "image", "source_type": "base64", "data": DATA, "mime_type": "image/jpeg"},
        {"type": "tool_result", "tool_use_id": "1", "content": [ANTHROPIC]},
        {
            "type": "computer_call_output",
            "output": {"type": "computer_screenshot", "image_url": URI},
        },
        {"type": "image_generation_call", "id": "1", "result": DATA},
    ],
)
def test_an_image_in_any_form_stands_in_the_text_as_a_marker(part):
    loaded = load_dataset(Sources(dataset(part), rubric=RUBRIC))
    (image,) = loaded.media.values()
    assert (loaded.items["input"][0], image.data_uri()) == (f"Colour?\n{image.marker}", URI)


@pytest.mark.parametrize(
    "cell", [URI, "images/dot.png", ["images\\dot.png"], {"bytes": repr(PNG), "path": None}]
)
def test_a_column_may_hold_the_image(cell):
    file = dataset("")
    file.write_text(json.dumps({"photo": cell, "output": "logo.png"}))
    rubric = Rubric(name="r", show=["photo", "output"], criteria=[{}])
    loaded = load_dataset(Sources(file, rubric=rubric))
    assert loaded.media[loaded.items["photo"][0]].read() == PNG
    assert loaded.items["output"][0] == "logo.png"


@pytest.mark.parametrize(
    ("judge", "sent"), [("openai/gpt-4o", at(URI)), ("anthropic/claude-haiku-4-5", ANTHROPIC)]
)
def test_an_image_is_sent_in_its_place_and_its_bytes_are_in_the_cache_key(judge, sent):
    with Endpoint(PASS) as endpoint:
        for part in (at("images/dot.png"), at(URI), at(OTHER_URI)):
            scores = score(dataset(part), judge, api_base=endpoint.url)
            assert list(scores.scores()["label"]) == ["pass"]
    assert len(endpoint.requests) == 2
    before, image, after = endpoint.requests[0].body["messages"][-1]["content"]
    assert image == sent
    assert "Colour?" in before["text"] and "Red." in after["text"]


def test_a_column_of_images_that_the_rubric_does_not_show_is_named():
    items = pd.DataFrame({"id": ["a"], "output": "Red.", "image": URI, "num_images": 1})
    (note,) = load_dataset(Sources(items=items, rubric=RUBRIC)).notes
    assert 'neither judge nor raters see "image"' in note


def test_an_anchors_checksum_changes_with_the_file():
    sources = Sources(dataset(at("images/dot.png")), rubric=RUBRIC)
    before = load_dataset(sources)
    Path("data/images/dot.png").write_bytes(PNG + b".")
    after = load_dataset(sources)
    assert text_checksums(before.items, RUBRIC) != text_checksums(after.items, RUBRIC)
    with pytest.raises(InputError, match="changed while in use"):
        next(iter(before.media.values())).read()


def test_a_pairs_images_trade_places():
    seen = []

    def judge(output_a, image_uris):
        seen.append(image_uris[output_a])
        return "a" if image_uris[output_a] == URI else "b"

    pairs = pd.DataFrame({"input": ["Draw"], "output_a": URI, "output_b": OTHER_URI})
    scores = score(pairs, judge, Rubric(name="r", mode="pairwise", criteria=[{}]))
    assert (sorted(seen), list(scores.scores()["label"])) == (sorted([URI, OTHER_URI]), ["a"])


@pytest.mark.parametrize(
    "judge", ["deepseek/deepseek-chat", "openai/gpt-3.5-turbo", "local/any", lambda item: True]
)
def test_a_judge_that_cannot_see_is_refused(judge):
    with pytest.raises(InputError, match=r'"a" holds an image, which .* cannot see'):
        score(dataset(at(URI)), judge, dry_run=True)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (at("https://example.com/dot.png"), "does not fetch"),
        (at("../outside.png"), "no file in data"),
        (at("link.png"), "no file in data"),
        (at("notes.png"), "no PNG"),
        (at("data:image/png;base64,A"), "not base64"),
        ({"type": "input_image", "file_id": "file-1"}, "no file in data"),
        ({"type": "image"}, "not in the data"),
        ({"type": "input_audio", "input_audio": {"data": DATA[1:-3], "format": "wav"}}, "audio"),
        ({"fileData": {"mimeType": "video/mp4", "fileUri": "gs://b/v"}}, "video"),
        ({"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBE"}}, "file"),
        (f"[image:{'0' * 32}]", "not in this dataset"),
    ],
)
def test_what_cannot_be_sent_is_refused_before_any_call(part, cause):
    calls = []
    with pytest.raises(InputError, match=f'Item "a" holds .*{cause}'):
        score(dataset(part), lambda messages: calls.append(messages))
    assert calls == []


def test_a_lone_item_opens_no_file():
    dataset("")
    texts, media = item_texts({"input": [at("data/images/dot.png")], "output": URI}, RUBRIC)
    assert MARKER.fullmatch(texts["input"]) and media[texts["input"]].problem
    assert media[texts["output"]].read() == PNG


@pytest.mark.parametrize("change", ["upper", "truncate(20)"])
def test_a_template_that_breaks_an_image_is_refused_before_any_call(change):
    def judge(messages):
        pytest.fail("it was called")

    items = [{"id": "a", "output": "Red."}, {"id": "b", "output": URI}]
    rubric = Rubric(name="r", criteria=[{}], template="Good? {{ output | " + change + " }}")
    with pytest.raises(InputError, match=r'Item "b" holds an image that .* template cuts off'):
        score(items, judge, rubric)
