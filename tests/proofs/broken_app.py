"""The chaos run's app, on an engine that is broken in the ways that $BROKEN names."""

import os

from chaos.tasks import app
from tests.proofs import broken

__all__ = ["app"]

for name in os.environ["BROKEN"].split():
    getattr(broken, name)(setattr)
