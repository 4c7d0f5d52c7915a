"""Warning categories."""

from __future__ import annotations

import inspect
import warnings


class InputWarning(UserWarning):
    """Part of the input was skipped, or its format was inferred."""


class FitWarning(UserWarning):
    """A diagnostic that affects the interpretation of a fit."""


def warn_of_input(message: str) -> None:
    """Issue an `InputWarning` at the first caller outside srkit."""
    frame, stack_level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == "srkit":
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(message, InputWarning, stacklevel=stack_level)
