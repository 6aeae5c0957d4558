"""The YAML that people write: rubrics, judge files and dataset cards."""

import re
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.resolver import VersionedResolver

from judgekit.data import limits
from judgekit.data.formats.encoding import as_text, encoding_of
from judgekit.schema.dataset import DatasetCard
from judgekit.schema.errors import InputError, did_you_mean, invalid_fields
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Rubric

SettingsT = TypeVar("SettingsT", bound=BaseModel)

_SUFFIXES = (".yaml", ".yml")
_TAG = "tag:yaml.org,2002:"
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}
# Under these keys `true` is a label, not a switch.
_WORD_KEYS = {"scale", "words", "label", "slices"}


class _Resolver(VersionedResolver):
    """Reads `yes`, `no`, `on`, `007` and dates as the text that they are."""

    versioned_resolver: Any = {
        None: [(_TAG + kind, re.compile(f"(?:{form})$")) for kind, form in _PLAIN_VALUES.items()]
    }


def _reader() -> YAML:
    reader = YAML(typ="safe", pure=True)
    reader.Resolver = _Resolver
    return reader


def yaml_editor() -> YAML:
    """Reads a file with its comments and quotes, so that an edit keeps them."""
    editor = YAML()
    editor.preserve_quotes, editor.width = True, 100
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor


def as_yaml(fields: object) -> str:
    yaml_editor().dump(fields, text := StringIO())
    return text.getvalue()


def shipped(folder: str) -> Path:
    """`rubrics` or `human_labels`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    inside = package / "shipped" / folder
    return inside if inside.is_dir() else package.parent / folder


def built_in_rubrics() -> list[str]:
    return sorted(path.stem for path in shipped("rubrics").glob("*.yaml"))


def rubric_file(rubric: str | Path | Rubric) -> Path | None:
    """The user's own file, unless the rubric is built in or passed whole."""
    if isinstance(rubric, Rubric):
        return None
    return None if str(rubric) in built_in_rubrics() else Path(rubric)


def built_in_file(rubric: Rubric) -> Path | None:
    """The shipped file of a rubric that is a built-in one, or some criteria of one."""
    if rubric.name not in built_in_rubrics():
        return None
    is_built_in = load_rubric(rubric.name).narrowed_like(rubric) == rubric
    return shipped("rubrics") / f"{rubric.name}.yaml" if is_built_in else None


def load_rubric(rubric: str | Path | Rubric) -> Rubric:
    """A rubric from its file, or a built-in one by name."""
    if isinstance(rubric, Rubric):
        return rubric
    path = rubric_file(rubric) or shipped("rubrics") / f"{rubric}.yaml"
    if not path.exists():
        names = built_in_rubrics()
        hint = did_you_mean(str(rubric), names) or f" Built in: {', '.join(names)}."
        raise InputError(f"{rubric}: no such rubric file, and no built-in rubric.{hint}")
    return _load(path, Rubric, name=path.stem)


def read_judge(judge: str | Path | Judge) -> Judge:
    """A judge from its YAML file, or from a model's name."""
    if isinstance(judge, Judge):
        return judge
    if isinstance(judge, Path) or judge.lower().endswith(_SUFFIXES):
        return _load(Path(judge), Judge)
    if not judge.strip():
        raise InputError("The judge's name is empty. Name a model, such as openai/gpt-5.4-mini.")
    return Judge(model=judge.strip())


def load_card(folder: Path) -> DatasetCard:
    """The folder's `dataset.yaml`, or the defaults where it has none."""
    paths = [path for suffix in _SUFFIXES if (path := folder / f"dataset{suffix}").exists()]
    return _load(paths[0], DatasetCard) if paths else DatasetCard()


def _load(path: Path, model: type[SettingsT], **defaults: str) -> SettingsT:
    text = read_settings(path)
    try:
        _check_extent(text, path)
        root = _reader().compose(text)
        if root is not None and not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}: expected settings. Write one `key: value` on each line.")
        _check_keys(root, path)
        fields = _reader().constructor.construct_document(root) if root else {}
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        begun = error.context_mark
        context = f" {error.context} from line {begun.line + 1}" if begun else ""
        raise InputError(
            f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML: {error.problem}"
            f"{context}. Indent with spaces, and quote text that holds a colon or a bracket."
        ) from None
    except (YAMLError, ValueError, KeyError, AttributeError) as error:
        # The last three are how the library reports a value that does not fit its explicit tag.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: not valid YAML: {cause}. Remove it.") from None
    try:
        return model.model_validate({**defaults, **fields})
    except ValidationError as error:
        line = _line_of(root, error.errors()[0]["loc"])
        first, *others = str(invalid_fields(path, error)).split("\n")
        first = first.replace(str(path), f"{path}, line {line}", 1)
        raise InputError("\n".join([first, *others])) from None


def read_settings(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        limits.check_size(str(path), path.stat().st_size, limits.YAML_BYTES)
        with path.open("rb") as file, as_text(file, encoding_of(file), str(path)) as text:
            return text.read().replace("\r\n", "\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def _check_extent(text: str, path: Path) -> None:
    """Measure depth and expanded size on the stream of events, before anything is built."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in _reader().parse(text):
        where = f"{path}, line {event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor expands without end.
            endless = any(anchor == event.anchor for anchor, _ in opened)
            total += limits.YAML_VALUES if endless else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            total += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if len(opened) > limits.NESTING:
            raise limits.too_deep(where)
        if total > limits.YAML_VALUES:
            raise InputError(
                f"{where}: with aliases expanded, more values than the limit of "
                f"{limits.YAML_VALUES:,}. Use fewer aliases."
            )


def _check_keys(node: yaml.Node | None, path: Path, words: bool = False) -> None:
    """Refuse a key that is given twice, and keep `true` a word where it is a label."""
    if isinstance(node, yaml.ScalarNode) and words and node.tag == _TAG + "bool":
        node.tag = _TAG + "str"
    elif isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _check_keys(child, path, words)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise InputError(
                    f'{path}, line {line}: "{name}" is already set on line {lines[name]}. Keep one.'
                )
            lines[name] = line
            _check_keys(key, path, words=True)
            _check_keys(value, path, words or name in _WORD_KEYS)


def _line_of(node: yaml.Node | None, field: tuple[int | str, ...]) -> int:
    """The line of a field, or of the nearest thing around it that the file has."""
    line = 0
    for step in field:
        children = []
        if isinstance(node, yaml.MappingNode):
            children = [pair for pair in node.value if pair[0].value == str(step)]
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            children = [(child, child) for child in node.value[step : step + 1]]
        if children:
            line, node = children[0][0].start_mark.line, children[0][1]
    return line + 1
