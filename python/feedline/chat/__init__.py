"""Learning a chat template, so that the `chat` of a spec or of a C program can run it.

`ops.chat` needs none of this, since it learns for itself.
"""

import os
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._options import encode

__all__ = ["learn"]


def learn(
    tokenizer: str | os.PathLike[str],
    *,
    template: str | os.PathLike[str] | None = None,
    variables: Mapping[str, Any] | None = None,
) -> str:
    """The text of the learnt file, for these options of `chat`."""
    options = {"tokenizer": tokenizer, "template": template, "variables": variables or None}
    return _core.chat_learn(encode(options))
