"""Fairlane for Django. Add this package to INSTALLED_APPS, and define tasks with its `app`."""

from fairlane.app import App
from fairlane.errors import MissingExtra

try:
    from fairlane.contrib.django.hosting import DjangoRuntime
except ModuleNotFoundError as error:
    raise MissingExtra.of("fairlane.contrib.django", "django", error) from error

__all__ = ["app"]

runtime = DjangoRuntime()
app = App.of(runtime)
