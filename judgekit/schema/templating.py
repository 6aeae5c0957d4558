"""Prompt templates: sandboxed Jinja2, into which the `{field}` style is translated."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.schema.template_limits import LimitedSandbox

CRITERION_VARIABLES = ("criterion", "scale")

_JINJA = re.compile(r"\{%|\{\{-?\s*[A-Za-z_]")
_BRACES = re.compile(r"\{\{|\}\}|\{([A-Za-z_]\w*)\}|\{")


@cache
def sandbox() -> LimitedSandbox:
    from judgekit.schema.template_limits import LimitedSandbox

    return LimitedSandbox()


def literal(text: str) -> str:
    """Template source that renders as exactly this text."""
    return text.replace("{", '{{ "{" }}')


def as_jinja(template: str) -> str:
    """A `{field}` template as Jinja2. Doubled braces are single ones; any other brace is text."""
    if _JINJA.search(template):
        return template
    return _BRACES.sub(
        lambda found: f"{{{{ {found[1]} }}}}" if found[1] else literal(found[0][0]), template
    )


def variables(template: str) -> list[str]:
    """The names that a template uses, in order. Raises `ValueError` for a broken one."""
    from jinja2 import TemplateSyntaxError, meta, nodes

    try:
        tree = sandbox().parse(as_jinja(template))
        free = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        raise ValueError(
            f"line {error.lineno} of the template is not valid Jinja2: {error.message} "
            "Put literal braces between {% raw %} and {% endraw %}."
        ) from None
    if any(meta.find_referenced_templates(tree)):
        raise ValueError("a template cannot include other files. Paste their text in.")
    return list(dict.fromkeys(node.name for node in tree.find_all(nodes.Name) if node.name in free))
