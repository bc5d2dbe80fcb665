"""`fairlane` on a real terminal."""

import os
import pty
import re
import select
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

from tests.waiting import until


class Terminal:
    def __init__(self, process, device):
        self.process, self._device, self._seen = process, device, b""

    @property
    def raw(self):
        with suppress(OSError):  # the other end has closed
            while select.select([self._device], [], [], 0)[0] and (more := os.read(self._device, 65536)):
                self._seen += more
        return self._seen.decode(errors="replace").replace("\r\n", "\n")

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", self.raw)

    def wait_for(self, text):
        until(lambda: text in self.text)

    def type(self, text):
        os.write(self._device, text.encode())

    def wait(self):
        until(lambda: (self.raw, self.process.poll())[1] is not None)
        return self.process.returncode


@contextmanager
def on_terminal(*arguments, columns=80, **environment):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "NO_COLOR")}
    process = subprocess.Popen(
        [sys.executable, "-m", "fairlane", *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=inherited | {"TERM": "xterm"} | environment,
    )
    os.close(theirs)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
