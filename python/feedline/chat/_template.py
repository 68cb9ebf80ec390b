"""A chat template in Jinja's sandbox, with what `transformers` gives one."""

import datetime
import functools
import importlib.metadata
import json
import os
import re
from collections.abc import Callable
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox

from .._errors import Misuse

Message = dict[str, Any]


class Refusal(Exception):
    """The template raised over a conversation."""


class _Generation(jinja2.ext.Extension):
    """Some templates mark the assistant's words with this tag, which adds no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), True))


def _refuse(message: str) -> NoReturn:
    raise Refusal(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _environment() -> jinja2.Environment:
    version = importlib.metadata.version("jinja2")
    if [int(part) for part in re.findall(r"\d+", version)] < [3, 1, 6]:
        raise Misuse(f"the sandbox of Jinja {version} has holes; run: pip install -U jinja2")
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    return environment


def _clock(now: Any) -> Callable[[str], str]:
    try:
        moment = datetime.datetime.fromisoformat(str(now))
    except ValueError:
        raise Misuse(f"the variable 'now' is a date such as 2025-01-31, not {now!r}") from None
    return lambda format: moment.strftime(format)


class Template:
    def __init__(self, source: bytes) -> None:
        self.source: dict[str, Any] = json.loads(source)
        self._variables: dict[str, Any] = {"tools": None, "documents": None}
        self._variables["add_generation_prompt"] = False
        self._variables |= self.source["variables"]
        if "now" in self._variables:
            self._variables["strftime_now"] = _clock(self._variables["now"])
        environment, text = _environment(), self.source["template"]
        try:
            self.tree = environment.parse(text)
            self._usual = environment.from_string(text)
            self._for_tools = environment.from_string(self.source.get("tool_template", text))
        except jinja2.TemplateSyntaxError as error:
            raise Misuse(f"the template is not Jinja, at line {error.lineno}: {error}") from None
        longest_first = sorted(self.source["special_tokens"], key=len, reverse=True)
        self.special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def render(self, messages: list[Message], **more: Any) -> str:
        arguments = {**self._variables, **more, "messages": messages}
        try:
            return (self._for_tools if arguments["tools"] else self._usual).render(arguments)
        except (Refusal, MemoryError):
            raise
        except jinja2.exceptions.SecurityError as error:
            raise Misuse(f"the template reaches out of its sandbox: {error}") from None
        except Exception as error:
            if "'strftime_now' is undefined" in str(error):
                raise Misuse(
                    "the template asks for the date; give one, as in variables: {now: 2025-01-31}"
                ) from None
            raise Refusal(f"{type(error).__name__}: {error}") from None

    @functools.cached_property
    def closing(self) -> str:
        """What follows the words of an assistant who speaks last."""
        words = "\ufdd0"
        try:
            text = self.render([say("user", "Hello"), say("assistant", words)])
        except Refusal:
            return ""
        return text.partition(words)[2]

    def end_of_turn(self, following: str) -> str:
        """The start of the template's text after an assistant's words, which tells the model to
        stop: up to a special token, unless that belongs to the next turn."""
        shared = os.path.commonprefix([following, self.closing])
        token = self.special.search(following)
        if token and (token.start() < len(shared) or not following[: token.start()].strip()):
            return following[: token.end()]
        return shared.rstrip() or shared


def say(role: str, content: str) -> Message:
    return {"role": role, "content": content}


template_of = functools.lru_cache(maxsize=16)(Template)
