"""Finds an app by its import path: for the command line, and again in each executor process."""

import inspect
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from fairlane.engine.hosted import HostedRuntime
from fairlane.engine.runtime import Runtime
from fairlane.errors import WorkerError, suggestion
from fairlane.model.naming import importable_name, module_of_file


class Source(Struct):
    """How another process gets the same app and tasks."""

    path: list[str]
    app: str
    """`module:attribute`, where the attribute is the app or one of its tasks."""
    modules: list[str]
    argv: list[bytes]
    """For a script that reads its arguments as it is imported."""

    def load(self) -> Runtime:
        sys.path[:], sys.argv[:] = self.path, map(os.fsdecode, self.argv)
        runtime = find_app(self.app)
        for module in self.modules:
            _import(module)
        import_included(runtime)
        return runtime


def _runtime_of(app_or_task: object) -> Runtime | None:
    # Looked up statically, since a lazy proxy among a module's names would run code.
    runtime = inspect.getattr_static(app_or_task, "_runtime", None)
    return runtime if isinstance(runtime, Runtime) else None


def find_app(target: str) -> Runtime:
    """What `module`, `module:attribute` or `file.py` names, from the current folder."""
    runtime = _named_by(target)
    if isinstance(runtime, HostedRuntime):
        runtime.set_up()
    return runtime


def _named_by(target: str) -> Runtime:
    location, _, attribute = target.strip().partition(":")
    if location.endswith(".py"):
        if not Path(location).is_file():
            raise WorkerError(f'There is no file "{location}" in {Path.cwd()}.')
        folder, location = module_of_file(Path(location))
        sys.path.insert(0, str(folder))
    module = _import(location)
    holders = {name: runtime for name, value in list(vars(module).items()) if (runtime := _runtime_of(value))}
    if attribute:
        if attribute not in holders:
            raise WorkerError(f'"{location}" has no App named "{attribute}".{suggestion(attribute, holders)}')
        return holders[attribute]
    apps = {runtime: name for name, runtime in reversed(holders.items())}
    if not apps:
        raise WorkerError(f'"{location}" has no App. Make one with app = fairlane.App().')
    if len(apps) > 1 and "app" not in holders:
        names = sorted(apps.values())
        raise WorkerError(
            f'"{location}" has several apps ({", ".join(names)}). Name one, as in {location}:{names[0]}.'
        )
    return holders["app" if len(apps) > 1 else next(iter(apps.values()))]


def import_included(runtime: Runtime) -> None:
    if isinstance(runtime, HostedRuntime):
        runtime.set_up()
    for module in runtime.registry.include:
        _import(module)


def source_of(runtime: Runtime, target: str | None) -> Source | None:
    """None if no importable module holds the app. `target` is the command line's, where there is one."""
    functions = [spec.function for spec in runtime.registry.implemented().values()]
    loaded = [sys.modules.get(getattr(function, "__module__", "")) for function in functions]
    modules = {
        importable_name(module.__name__): module for module in [*loaded, sys.modules["__main__"]] if module
    }
    modules.pop("__main__", None)
    path, argv = list(sys.path), list(map(os.fsencode, sys.argv))
    if script := getattr(sys.modules["__main__"], "__file__", None):
        path.append(str(module_of_file(Path(script))[0]))
    defining = [name for name, module in modules.items() if module in loaded]
    if isinstance(runtime, HostedRuntime):
        return Source(path, runtime.target, defining, argv)
    if target:
        return Source(path, target, [], argv)
    anchors = (
        f"{name}:{attribute}" for name, module in modules.items() for attribute in _names_of(module, runtime)
    )
    if anchor := next(anchors, None):
        return Source(path, anchor, defining, argv)
    return None


def _names_of(module: ModuleType, runtime: Runtime) -> list[str]:
    return [name for name, value in list(vars(module).items()) if _runtime_of(value) is runtime]


def _import(module: str) -> ModuleType:
    if not all(module.split(".")):
        raise WorkerError(f'"{module}" is not the name of a module. Use module, module:attribute or file.py.')
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name and f"{module}.".startswith(f"{error.name}."):
            raise WorkerError(
                f'There is no module "{module}" in {Path.cwd()} or on the import path.'
            ) from None
        raise
