"""One side of a trial, in a process of its own: `role ADAPTER client` or `role ADAPTER worker [OPTION]...`.

A client connects, then answers requests: a line of JSON in, naming a function, and a line out.
"""

import importlib
import inspect
import json
import os
import sys
from types import ModuleType

import uvloop

from benchmarks.producing import finish


async def serve(system: ModuleType) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints goes to the log
    for step in ("connect", "install"):
        if hasattr(system, step):
            await finish(getattr(system, step)())
    for line in sys.stdin:
        module, name, args = json.loads(line)
        function = getattr(importlib.import_module(module), name)
        print(json.dumps(await finish(function(system, *args))), file=replies, flush=True)
    os._exit(0)  # several clients hang while closing


def main(adapter: str, role: str, *options: str) -> None:
    system = importlib.import_module(adapter)
    if role == "client":
        uvloop.run(serve(system))
    elif inspect.iscoroutinefunction(system.work):
        uvloop.run(system.work(*options))
    else:
        system.work(*options)


if __name__ == "__main__":
    main(*sys.argv[1:])
