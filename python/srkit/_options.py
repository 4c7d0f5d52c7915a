"""Collecting a function's arguments as the options of the extension, which rejects unknown ones."""

from collections.abc import Callable
from typing import Any


def collect_options(arguments: dict[str, Any], *excluded_names: str) -> dict[str, Any]:
    """Return a copy of a function's `locals()`, without the parameters that are not options."""
    options = arguments.copy()
    for name in excluded_names:
        del options[name]
    return options


def extract_options(options: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """Remove from `options` the keyword-only parameters of `function`, and return them."""
    return {name: options.pop(name) for name in function.__kwdefaults__ or () if name in options}
