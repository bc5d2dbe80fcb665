"""A program need not close its app."""

import subprocess
import sys

PROGRAM = """
import sys
from fairlane import App

app = App(sys.argv[1], namespace=sys.argv[2])
app.task(lambda number: None, name="job").enqueue(1).info()
"""


def test_a_producer_that_just_exits_is_not_warned(url, namespace):
    command = [sys.executable, "-X", "dev", "-c", PROGRAM, url, namespace]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
