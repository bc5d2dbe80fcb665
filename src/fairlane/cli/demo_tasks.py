"""The demo's app. Its executor processes import it from here."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from fairlane.app import App
from fairlane.model.options import Retry

app = App()


@dataclass
class Summary:
    sha256: str
    lines: int
    size: int


@app.task(retry=Retry(attempts=1))
def summarise(path: Path) -> Summary:
    digest, lines, size = hashlib.sha256(), 0, 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
            lines += chunk.count(b"\n")
            size += len(chunk)
    return Summary(digest.hexdigest(), lines, size)
