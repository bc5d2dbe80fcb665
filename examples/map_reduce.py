"""Counts the words in a folder's files, with a job for each file.

python examples/map_reduce.py docs '*.md'
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from fairlane import App

app = App()


@app.task
def count_words(path: Path) -> dict[str, int]:
    text = path.read_text("utf-8", errors="replace")
    return dict(Counter(re.findall(r"[^\W\d_]+", text.casefold())))


@app.task
def most_common(counts: list[dict[str, int]], top: int) -> list[tuple[str, int]]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return total.most_common(top)


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the words in a folder's files.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="*.txt")
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.resolve().rglob(options.pattern) if path.is_file())
    if not paths:
        parser.error(f"no file under {options.folder} matches {options.pattern}")

    counts = [count_words.bind(path) for path in paths]
    flow = app.enqueue_workflow(most_common.bind([count.output for count in counts], top=10))
    # `fairlane worker examples/map_reduce.py`, run anywhere that has the files, would share the work.
    with app.worker():
        for word, times in flow.result():
            print(f"{times:>8}  {word}")


if __name__ == "__main__":
    main()
