"""The options that name a store, and the app that a command gets from them."""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fairlane.app import App
from fairlane.cli.screen import Screen
from fairlane.engine.checkup import missing_file
from fairlane.engine.runtime import DEFAULT_URL
from fairlane.errors import StoreError
from fairlane.store.url import check_namespace
lazy from fairlane.worker import loading

Command = Callable[..., None]


def _shared(
    *,
    app: Annotated[
        str | None,
        Option("--app", metavar="APP", help="module, module:attribute or file.py. Default: $FAIRLANE_APP."),
    ] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="The store. Default: the app's, or $FAIRLANE_URL.")
    ] = None,
    namespace: Annotated[
        str | None, Option(metavar="NAME", help='Default: the app\'s, or "default".')
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None: ...


def on_store(function: Command, *, must_exist: bool = True) -> Command:
    """Makes a command of a function whose first two parameters are the `App` and the `Screen`."""

    def command(
        *, app: str | None, url: str | None, namespace: str | None, as_json: bool, **own: Any
    ) -> None:
        with closing(open_app(app, url, namespace, must_exist=must_exist)) as opened:
            function(opened, Screen(as_json), **own)

    own = list(inspect.signature(function).parameters.values())[2:]
    parameters = [*own, *inspect.signature(_shared).parameters.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = function.__doc__
    return command


def on_any_store(function: Command) -> Command:
    """Like `on_store`, for a command that makes sense before the store's file exists."""
    return on_store(function, must_exist=False)


def open_app(target: str | None, url: str | None, namespace: str | None, *, must_exist: bool = True) -> App:
    if target is None and url is None:
        target = os.environ.get("FAIRLANE_APP", "").strip() or None
    if target is None:
        chosen = (os.environ.get("FAIRLANE_URL", "").strip() or DEFAULT_URL) if url is None else url
        # Given no URL, an app that may make the default file logs where that is.
        app = App(chosen if must_exist else url, namespace="default" if namespace is None else namespace)
    else:
        app = _load(target, url, namespace)
    if must_exist and (missing := missing_file(app.url)):
        raise StoreError(missing)
    return app


def _load(target: str, url: str | None, namespace: str | None) -> App:
    sys.path.insert(0, str(Path.cwd()))
    with redirect_stdout(sys.stderr):  # what an app prints as it is imported would spoil --json
        runtime = loading.find_app(target)
        loading.import_included(runtime)
    runtime.close()
    runtime.url = runtime.url if url is None else url
    runtime.namespace = runtime.namespace if namespace is None else check_namespace(namespace)
    return App.of(runtime)
