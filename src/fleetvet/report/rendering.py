"""The templates of the pack and the history."""

import functools
import re
from typing import Any

import jinja2
from markupsafe import Markup

from fleetvet.common.scrub import printable
from fleetvet.common.text import span, timestamp
from fleetvet.engine.result import Result
from fleetvet.report import words

# Besides Markdown's own marks, those of note-taking apps: tags, maths, comments, highlights and bare links.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>#|~$%=^&{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|:)|(?<=www)\.", re.IGNORECASE
)
_IN_BACKTICKS = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_IN_WORDS = ("expected", "how", "untried", "hint")  # the rows that a check wrote, and not its target
_FIRST = ("cause", "expected", "observed", "hop", "at risk", "hint", "rerun")


def render(template: str, **values: Any) -> str:
    templates = _templates(is_markdown=template.startswith("markdown"))
    return templates.get_template(template).render(details=_details, in_words=_IN_WORDS, **values)


@functools.cache
def _templates(*, is_markdown: bool) -> jinja2.Environment:
    """Every value is escaped on its way into the template; nothing relies on a template to remember it."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0]),
        autoescape=not is_markdown,
        finalize=_for_markdown if is_markdown else _for_html,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"span": span, "timestamp": timestamp, "word": words.WORDS.get, "code": _code}
    templates.filters |= {"counted": words.counted, "listed": words.listed}
    templates.filters["command"] = _command
    templates.filters["prose"] = _prose_for_markdown if is_markdown else _prose_for_html
    return templates


def _details(result: Result) -> list[tuple[str, str]]:
    """What to do comes before the raw evidence, which can fill several screens of a phone."""
    return sorted(result.details(), key=lambda row: row[0] not in _FIRST)


def _for_html(value: object) -> str:
    return value if isinstance(value, Markup) else printable(str(value))


def _for_markdown(value: object) -> str:
    return value if isinstance(value, Markup) else _MARKDOWN.sub(r"\\\g<0>", printable(str(value)))


def _prose_for_html(text: str) -> Markup:
    """A hint or a promise, with what it has in backticks shown as code."""
    parts = enumerate(_IN_BACKTICKS.split(printable(text)))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts)


def _prose_for_markdown(text: str) -> Markup:
    """A `|` ends a table's cell even within code, and some note-taking apps run code that starts with = or $."""

    def shown(n: int, part: str) -> str:
        return f"`{part}`" if n % 2 and not re.search(r"^\s*[=$]|\|", part) else _for_markdown(part)

    return Markup("".join(shown(*each) for each in enumerate(_IN_BACKTICKS.split(printable(text)))))


def _command(text: str) -> str:
    """As a code span, so that it can be copied from the Markdown's source too."""
    return text if "`" in text else _prose_for_markdown(f"`{text}`")


def _code(name: str) -> str:
    """A case's name as a code span. A file that was edited may hold anything there, which stays escaped text."""
    return Markup(f"`{name}`") if re.fullmatch(r"[\w.\[\]-]+", name) else name
