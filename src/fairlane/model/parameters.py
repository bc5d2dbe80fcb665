"""A user's function's parameters, for those who need no hints."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def unevaluated_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Hints stay text, as they may name what is defined later, imported lazily, or known only to checkers."""
    return inspect.signature(function, annotation_format=Format.STRING)
