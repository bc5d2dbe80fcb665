"""The programs in examples/, run as their docstrings say."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path):
    def run(name, *arguments):
        environment = os.environ | {"FAIRLANE_URL": f"sqlite:///{tmp_path}/jobs.db"}
        command = [sys.executable, EXAMPLES / name, *arguments]
        ran = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60
        )
        return ran.stdout if ran.returncode == 0 else ran.stderr

    return run


def test_map_reduce_counts_the_words_of_real_files(example, tmp_path):
    (tmp_path / "texts/more").mkdir(parents=True)
    (tmp_path / "texts/a.txt").write_text("Tea, tea and café.", "utf-8-sig")
    (tmp_path / "texts/more/b.txt").write_text("Café\r\nor tea?", "utf-8")
    assert example("map_reduce.py", "texts").split() == ["3", "tea", "2", "café", "1", "and", "1", "or"]


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [("approve", "Shipped as parcel-lamp, parcel-desk\n"), ("reject", "Refunded 39.80\nNot approved\n")],
)
def test_an_order_is_charged_once_and_follows_the_verdict(example, verdict, outcome):
    placed = example("order_approval.py", "place", "lamp", "desk")
    assert placed.startswith('Charged 39.80\nIt waits for the signal "approval".')
    assert example("order_approval.py", verdict, placed.split()[-1]) == outcome
    assert "cannot receive" in example("order_approval.py", verdict, placed.split()[-1])
