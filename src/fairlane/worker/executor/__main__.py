"""An executor process: `python -m fairlane.worker.executor SOCKET BOARD`, with two file descriptors."""

import faulthandler
import fcntl
import gc
import io
import os
import signal
import sys
import threading
import traceback
from socket import socket

from msgspec import msgpack

from fairlane import context
from fairlane.engine.runtime import Runtime
from fairlane.errors import FairlaneError
from fairlane.worker import logs
from fairlane.worker.board import Board
from fairlane.worker.executor.core import Executor
from fairlane.worker.messages import Order, Quit, Ready, Setup
from fairlane.worker.signals import catch_stop_signals
from fairlane.worker.wire import Inbox, frame


def main() -> None:
    # The supervisor decides when jobs stop. A handler, unlike SIG_IGN, is not passed on to their children.
    catch_stop_signals(lambda: None)
    _die_with_supervisor()
    faulthandler.enable()
    threading.excepthook = _die_if_ours
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    line, board = map(int, sys.argv[1:])
    os.set_inheritable(line, False)
    os.set_inheritable(board, False)
    connection = socket(fileno=line)
    # A job's forked child would hide this process's death by holding the socket open.
    os.register_at_fork(after_in_child=connection.close)
    try:
        _serve(connection, board)
    except EOFError, ConnectionError:
        _die()


def _die() -> None:
    os.killpg(0, signal.SIGKILL)


def _die_if_ours(failure: threading.ExceptHookArgs) -> None:
    """Without one of its own threads, an executor would hold its jobs for ever."""
    threading.__excepthook__(failure)
    if failure.thread and failure.thread.name.startswith("fairlane-"):
        _die()


def _serve(connection: socket, board: int) -> None:
    inbox, decode = Inbox(connection), msgpack.Decoder(Order).decode
    setup = msgpack.decode(inbox.next(), type=Setup)
    try:
        executor = Executor(
            _load(setup),
            Board.open(board),
            lambda reply: connection.sendall(frame(reply)),
            on_overstay=_die,
        )
    except BaseException as error:
        text = str(error) if isinstance(error, FairlaneError) else traceback.format_exc()
        connection.sendall(frame(Ready([], text.encode(errors="replace").decode())))
        return
    while not isinstance(order := decode(inbox.next()), Quit):
        executor.obey(order)
    executor.obey(order)


def _load(setup: Setup) -> Runtime:
    importing = context.importing_app.set(True)
    runtime = setup.source.load()
    context.importing_app.reset(importing)
    runtime.close()
    runtime.url, runtime.namespace, runtime.max_payload = setup.url, setup.namespace, setup.max_payload
    if setup.logging:
        logs.configure(*setup.logging)
    gc.freeze()  # what the app imported need not be searched for garbage again and again
    return runtime


def _die_with_supervisor() -> None:
    """Standard input is a pipe that only the supervisor holds, and never writes to."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # On Linux the kernel then kills the whole process group, even if a job holds the GIL. Elsewhere,
    # the end of the socket does it.
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    main()
