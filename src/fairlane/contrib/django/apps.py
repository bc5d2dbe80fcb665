"""Applies the settings as Django starts, before any model is imported."""

from typing import Any

from django.apps import AppConfig
from django.core import checks

from fairlane.contrib.django import runtime
from fairlane.contrib.django.checks import check_store


class FairlaneConfig(AppConfig):
    name = "fairlane.contrib.django"
    label = "fairlane"
    verbose_name = "Fairlane"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        runtime.configure()
        checks.register(check_store)
