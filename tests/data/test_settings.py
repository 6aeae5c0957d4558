import pytest

from judgekit.data.settings import built_in_rubrics, load_rubric, read_judge
from judgekit.schema.errors import InputError
from tests.support.loading import write


def test_every_built_in_rubric_loads_under_its_name():
    assert "answer-correctness" in built_in_rubrics()
    assert [load_rubric(name).name for name in built_in_rubrics()] == built_in_rubrics()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_words_stay_words_and_switches_stay_switches(encoding):
    text = "joint: true\ncriteria:\n- scale: [yes, no, on, true, 007, café]\n  words: {false: no}\n"
    rubric = load_rubric(write("mine.yaml", text.encode(encoding)))
    assert (rubric.name, rubric.joint) == ("mine", True)
    assert rubric.criteria[0].labels == ("yes", "no", "on", "true", "007", "café")
    assert rubric.criteria[0].words == {"false": "no"}


def test_criteria_can_share_a_scale_through_an_alias():
    text = "criteria:\n- &one {name: a, scale: {1: bad, 2: good}}\n- {<<: *one, name: b}\n"
    assert [one.labels for one in load_rubric(write("r.yaml", text)).criteria] == [("1", "2")] * 2


def test_a_judge_is_a_name_or_a_file():
    assert read_judge("openai/gpt-4o").model == "openai/gpt-4o"
    write("j.yaml", "model: ollama/qwen3\nprices: {input: 1e-1, output: 2}\n")
    assert read_judge("j.yaml").prices.input == 0.1


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\ncriteria:\n\t- name: b\n", "r.yaml, line 3: not valid YAML"),
        ("name: a\nmode: single\nname: b\n", 'line 3: "name" is already set on line 1'),
        ("criteria:\n- name: a\n  qestion: b\n", "line 3, criteria.0.qestion: not a known key"),
        ("- a\n", "expected settings"),
        ("name: !!python/name:os.getcwd\n", "not valid YAML"),
        ("name: !!int x\n", "not valid YAML"),
        ("a: " + "[" * 60 + "]" * 60, "nested deeper"),
        ("a: &a [*a]\n", "Use fewer aliases"),
        (BOMB, "Use fewer aliases"),
        ("#" * 1_000_001, "larger than the limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_or_excessive_yaml_is_refused_with_its_line(text, message):
    with pytest.raises(InputError) as caught:
        load_rubric(write("r.yaml", text))
    assert message in str(caught.value)


def test_an_unknown_rubric_gets_a_hint():
    with pytest.raises(InputError, match='Did you mean "helpfulness"'):
        load_rubric("helpfullness")
