"""The engine of `chat`, as the extension calls it. Jinja is imported only when it is needed."""

import importlib.util

from ._errors import Misuse


def _need_jinja() -> None:
    if not importlib.util.find_spec("jinja2"):
        raise Misuse("a chat template needs Jinja; run: pip install 'jinja2>=3.1.6'")


def learn(source: bytes) -> str:
    """The text of the learnt file."""
    _need_jinja()
    from .chat import _learning

    return _learning.learn(source)


def render(source: bytes, chat: bytes) -> list[tuple[str, bool, int]] | str:
    """Each piece as in feed_chat_piece, or else why the row is bad."""
    _need_jinja()
    from .chat import _pieces

    return _pieces.render(source, chat)
