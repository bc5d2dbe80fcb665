"""The app's runtime, as Django's settings, apps and threads shape it."""

import os
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from typing import Any

import django
from asgiref.sync import async_to_sync, sync_to_async
from django.apps import apps
from django.conf import ENVIRONMENT_VARIABLE
from django.conf import settings as django_settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS
from django.utils.module_loading import module_has_submodule

from fairlane.app import App
from fairlane.contrib.django import connections, settings, transactions
from fairlane.engine.hosted import HostedRuntime
from fairlane.errors import InvalidOption, WorkerError
from fairlane.job import Job
from fairlane.model.call import JobOptions
from fairlane.model.draft import Draft
from fairlane.store.url import StoreUrl
lazy from fairlane.contrib.django.backend import adopt_tasks_of
lazy from fairlane.worker.loading import import_included

_NOT_INSTALLED = 'Add "fairlane.contrib.django" to INSTALLED_APPS, and set Django up before using its app.'


class DjangoRuntime(HostedRuntime):
    target = "fairlane.contrib.django:app"

    def __init__(self) -> None:
        blank = App()._runtime
        super().__init__(None, blank.namespace, blank.registry, blank.max_payload, blank.retention)
        self.registry.middleware.append(self._around_job)
        self._database: str | None = None
        self._is_configured = self._is_set_up = False

    def configure(self) -> None:
        if self._is_configured:  # as when a test overrides INSTALLED_APPS
            return
        options = settings.read()
        self._database = options.pop("database", None)
        try:
            checked = App(**options)._runtime
        except InvalidOption as error:
            raise ImproperlyConfigured(f"In the FAIRLANE setting, {error}") from None
        self.url, self.namespace = checked.url, checked.namespace
        self.max_payload, self.retention = checked.max_payload, checked.retention
        self.registry.include += checked.registry.include
        self._is_configured = True

    def set_up(self) -> None:
        if self._is_set_up:
            return
        if not (django_settings.configured or os.environ.get(ENVIRONMENT_VARIABLE)):
            raise WorkerError(f"Set {ENVIRONMENT_VARIABLE}, or run this as: python manage.py fairlane ...")
        if not apps.ready:
            django.setup()
        if not self._is_configured:
            raise WorkerError(_NOT_INSTALLED)
        self.registry.include[:0] = [
            f"{config.name}.tasks"
            for config in apps.get_app_configs()
            if module_has_submodule(config.module, "tasks")
        ]
        self._is_set_up = True
        try:
            import_included(self)
            adopt_tasks_of(self.registry.include)
        except BaseException:
            self._is_set_up = False
            raise

    def store_url(self) -> StoreUrl:
        """Read when it is needed, as Django's test runner renames the databases after start-up."""
        if isinstance(self.url, StoreUrl):
            return self.url
        if not self._is_configured:
            raise ImproperlyConfigured(_NOT_INSTALLED)
        if self.url is not None:
            return StoreUrl.parse(self.url)
        if not self._database and (given := os.environ.get("FAIRLANE_URL", "").strip()):
            return StoreUrl.parse(given)
        return settings.url_of(self._database or DEFAULT_DB_ALIAS)

    def _resolve_url(self) -> StoreUrl:
        return self.store_url()

    def _around_job(self) -> AbstractContextManager[None] | AbstractAsyncContextManager[None]:
        # A harness's jobs borrow the test's connections, which may be in its transaction, or blocked.
        return nullcontext() if self.is_in_harness else connections.around_job(self.registry)

    def enlist(self, draft: Draft[JobOptions]) -> list[Job[Any]] | None:
        return transactions.enlist(self, draft)

    def commit_for_test(self) -> None:
        transactions.commit_for_test()

    def to_async[**P, T](self, function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
        return sync_to_async(function)

    def run_async[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        async def wait() -> T:
            return await coroutine

        return async_to_sync(wait)()
