"""Renders one row with Jinja, and finds in the text what the row and the assistant said."""

import itertools
import json
import os
import re
from collections.abc import Callable
from typing import Any

from ._template import Message, Refusal, Template, say, template_of

Chat = dict[str, Any]

# Unicode keeps these for a program's own use. A row that has them is rendered with others.
_MARKS = [chr(code) for code in range(0xFDD1, 0xFDF0)]


def render(source: bytes, row: bytes) -> list[tuple[str, bool, int]] | str:
    template = template_of(source)
    try:
        chat = json.loads(row)
    except ValueError:
        return "its tools or documents are not JSON"
    chat["messages"] = [_as_templates_take_it(message) for message in chat["messages"]]
    try:
        text = template.render(**chat)
    except Refusal as refusal:
        return f"the template refuses the conversation: {refusal}"
    seen = text + json.dumps(chat, ensure_ascii=False)
    mark, words = itertools.islice((mark for mark in _MARKS if mark not in seen), 2)
    masked = _Masking(template, chat, mark)
    try:
        chat, text = masked.keeping(text)
        turns = [
            (*_find_turn(template, chat, text, index, words), index)
            for index, message in enumerate(chat["messages"])
            if message["role"] == "assistant"
        ]
    except Refusal as refusal:
        return f"the assistant's words cannot be told from the rest: {refusal}"
    return [piece for part, index in _cut(text, turns) for piece in masked.undo(part, index)]


def _as_templates_take_it(message: Message) -> Message:
    message = {name: value for name, value in message.items() if value is not None}
    for name in ("reasoning_content", "thinking", "reasoning"):
        if name in message:
            return {"thinking": message[name], **message, "reasoning_content": message[name]}
    return message


def _change_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(name): _change_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_change_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class _Masking:
    """Hides the special tokens that a row spells while it is rendered, so that those in the text
    are the template's own."""

    def __init__(self, template: Template, chat: Chat, mark: str) -> None:
        self._template, self._chat, self._mark = template, chat, mark
        self._numbers: dict[str, int] = {}

    def _hide(self, value: Any, shown: frozenset[str] = frozenset()) -> Any:
        def mask(token: re.Match[str]) -> str:
            number = self._numbers.setdefault(token[0], len(self._numbers))
            return token[0] if token[0] in shown else f"{self._mark}{number}{self._mark}"

        return _change_strings(value, lambda text: self._template.special.sub(mask, text))

    def keeping(self, text: str) -> tuple[Chat, str]:
        """The masked row and its text, which stands for `text`. The template may have to see some
        tokens in the assistant's messages, such as those that it finds the reasoning by."""
        hidden = self._hide(self._chat)
        if not self._numbers:
            return hidden, text
        tested = frozenset(token for token in self._numbers if self._is_tested(token))
        for shown in (frozenset(), tested):
            hidden["messages"] = [
                self._hide(message, shown if message["role"] == "assistant" else frozenset())
                for message in self._chat["messages"]
            ]
            masked = self._template.render(**hidden)
            if "".join(piece[0] for piece in self.undo(masked, -1)) == text:
                return hidden, masked
        raise Refusal("the template acts on a special token that a message spells")

    def _is_tested(self, token: str) -> bool:
        template = self._template
        return token in template.source["template"] and token not in template.closing

    def undo(self, text: str, index: int) -> list[tuple[str, bool, int]]:
        tokens = {str(number): token for token, number in self._numbers.items()}
        return [
            (tokens.get(part, part) if place % 2 else part, place % 2 == 1, index)
            for place, part in enumerate(text.split(self._mark))
        ]


def _find_turn(
    template: Template, chat: Chat, text: str, index: int, words: str
) -> tuple[int, int]:
    """Where an assistant's message and its end of turn lie, by how the text changes when plain
    words take its place and that of the exchange with tools which it begins."""
    messages = chat["messages"]
    earlier, later = messages[:index], messages[index + 1 :]
    if later and later[0]["role"] not in ("user", "system", "assistant"):
        later = list(itertools.dropwhile(lambda message: message["role"] != "user", later))

    def rendered(messages: list[Message], **more: Any) -> str:
        return template.render(**{**chat, "messages": messages, **more})

    before, found, after = rendered([*earlier, say("assistant", words), *later]).partition(words)
    if not found:  # the template leaves this message out
        return 0, 0
    start = len(os.path.commonprefix([before, text]))
    if start < len(before) and earlier:  # its reasoning or its call has an opening of its own
        prompt = rendered(earlier, add_generation_prompt=True)
        start = min(start, len(prompt)) if text.startswith(prompt) else start
    if before.find(template.end_of_turn(template.closing) or words, start) >= 0:
        raise Refusal(f"message {index + 1} changes the turns before it")

    ending = template.end_of_turn(after)
    if len(later) == len(messages) - index - 1 and text.endswith(after, start):
        return start, len(text) - len(after) + len(ending)
    # A call of a tool may end in a token of its own.
    final = template.special.findall(rendered(messages[: index + 1]))[-1:]
    if final != template.special.findall(template.closing)[-1:]:
        ending = "".join(final)
    if not ending or (end := text.find(ending, start)) < 0:
        raise Refusal(f"message {index + 1} has no end of turn")
    return start, end + len(ending)


def _cut(text: str, turns: list[tuple[int, int, int]]) -> list[tuple[str, int]]:
    """The text in parts, each with the message whose turn it is, or -1."""
    parts, done = [], 0
    for start, end, index in turns:
        if end > done:
            parts += [(text[done:start], -1), (text[max(start, done) : end], index)]
            done = end
    return [*parts, (text[done:], -1)]
