"""An executor process: `python -m fairlane.worker.executor SOCKET BOARD`, with two file descriptors."""

from __future__ import annotations

import faulthandler
import fcntl
import gc
import io
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection

from msgspec import msgpack

from fairlane.engine.runtime import Runtime
from fairlane.errors import FairlaneError
from fairlane.worker import loading, logs
from fairlane.worker.executor.core import Executor
from fairlane.worker.messages import Board, Order, Quit, Ready, Setup


def main() -> None:
    # The supervisor decides when jobs stop. A handler, unlike SIG_IGN, is not passed on to their children.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    _die_with_supervisor()
    faulthandler.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    socket, board = map(int, sys.argv[1:])
    os.set_inheritable(socket, False)
    os.set_inheritable(board, False)
    connection = Connection(socket)
    # A job's forked child would hide this process's death by holding the socket open.
    os.register_at_fork(after_in_child=connection.close)
    try:
        _serve(connection, board)
    except (EOFError, ConnectionError):
        os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection, board: int) -> None:
    encode, decode = msgpack.Encoder().encode, msgpack.Decoder(Order).decode
    setup = msgpack.decode(connection.recv_bytes(), type=Setup)
    try:
        runtime = _load(setup)
    except BaseException as error:
        text = str(error) if isinstance(error, FairlaneError) else traceback.format_exc()
        connection.send_bytes(encode(Ready([], text.encode(errors="replace").decode())))
        return
    executor = Executor(runtime, Board.open(board), lambda reply: connection.send_bytes(encode(reply)))
    while not isinstance(order := decode(connection.recv_bytes()), Quit):
        executor.obey(order)
    executor.obey(order)


def _load(setup: Setup) -> Runtime:
    loading.in_executor = True
    runtime = setup.source.load()
    runtime.close()
    runtime.url, runtime.namespace, runtime.max_payload = setup.url, setup.namespace, setup.max_payload
    if setup.log_level is not None:
        logs.configure(setup.log_level)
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
