"""Names for functions and classes that do not depend on how their file was started."""

import sys
from pathlib import Path
from typing import Any


def module_of_file(file: Path) -> tuple[Path, str]:
    """The folder that `file` is imported from, and its module name from there."""
    file = file.resolve()
    parts = [] if file.stem == "__init__" else [file.stem]
    folder = file.parent
    while (folder / "__init__.py").exists():
        parts.insert(0, folder.name)
        folder = folder.parent
    return folder, ".".join(parts)


def importable_name(module: str) -> str:
    """The name under which another process would import `module`."""
    if module not in ("__main__", "__mp_main__"):
        return module
    main = sys.modules[module]
    if main.__spec__ is not None and main.__spec__.name != "__main__":
        return main.__spec__.name
    file = Path(getattr(main, "__file__", None) or "")
    return module_of_file(file)[1] if file.is_file() else "__main__"


def qualified_name(defined: Any) -> str:
    return f"{importable_name(defined.__module__)}.{defined.__qualname__}"
