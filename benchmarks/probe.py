"""What a client or worker process knows of its trial, and the body of every benchmark job."""

import os
import time
from pathlib import Path

from benchmarks.stamps import Stamps

SYSTEM = os.environ["BENCH_SYSTEM"]
URL = os.environ["BENCH_URL"]
CONCURRENCY = int(os.environ.get("BENCH_CONCURRENCY", "0"))

stamps = Stamps(Path(os.environ["BENCH_STAMPS"]))
_times = stamps.times


def hit(number: int) -> None:
    _times[number] = time.monotonic()
