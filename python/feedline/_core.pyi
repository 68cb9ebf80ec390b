# The extension's functions are private, and each is called from a typed function of the package.
from typing import Any

def __getattr__(name: str) -> Any: ...
