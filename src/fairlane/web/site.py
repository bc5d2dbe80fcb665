"""Puts the routes together."""

from __future__ import annotations

from starlette.applications import Starlette

from fairlane.app import App
from fairlane.web.access import Policy


def build(app: App, policy: Policy) -> Starlette:
    return Starlette()
