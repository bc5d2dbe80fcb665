"""Runs the Python examples of README.md and of every page under docs/, and checks their links.

A page's ```python blocks are joined in order into `example.py`, which runs as a script in an empty folder,
with `FAIRLANE_URL` naming a SQLite file there. It passes if it exits with 0, so examples state their
outcomes with `assert`. Line numbers in a traceback are those of the page.

A comment on the line before a block changes what is done with it:

    <!-- file: shop/tasks.py -->   It goes into that file instead, after any earlier block of that name.
                                   The file exists from the start, and is imported at the end.
                                   One named `test_*.py` is then run by pytest.
    <!-- compile only -->          Its syntax is checked, and it is not run. Use this rarely.
    <!-- worker: shop.py -->       Before a shell block: a worker of that app runs beside `example.py`.

An executor process imports the modules that define tasks, and these may not enqueue as they are imported.
So a task that needs a process (`processes=1`, `isolate`, a sync `timeout`) belongs in a named file.
"""

import ast
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent
from urllib.parse import unquote

import pytest

import fairlane
from fairlane.app import TaskOptions
from fairlane.engine import keys
from fairlane.engine.definitions import ScheduleOptions
from fairlane.model.call import Using
from fairlane.worker.options import WorkerArguments

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCRIPT = "example.py"

BLOCK = re.compile(
    r"^(?: *<!-- *(?P<marker>[^\n]*?) *-->\s*\n)?"
    r" *(?P<fence>`{3,}) *(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)", re.MULTILINE)


def files_of(text):
    """The source of each file that the page's examples make."""
    files = {}
    for block in BLOCK.finditer(text):
        if block["language"].lower() not in ("python", "py"):
            continue
        marker, code = block["marker"] or f"file: {SCRIPT}", dedent(block["code"])
        line = text.count("\n", 0, block.start("code"))
        if marker == "compile only":
            compile("\n" * line + code, "page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        elif named := re.fullmatch(r"file: *((?:\w+/)*\w+\.py)", marker):
            so_far = files.get(named[1], "")
            files[named[1]] = so_far + "\n" * (line - so_far.count("\n")) + code
        else:
            raise ValueError(f'Unknown marker "{marker}" before line {line}.')
    return files


def run_examples(text, folder):
    files = files_of(text)
    modules = [name.removesuffix(".py").replace("/", ".") for name in files if name != SCRIPT]
    files[SCRIPT] = files.get(SCRIPT, "") + "".join(f"__import__({name!r})\n" for name in modules)
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source, "utf-8")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FAIRLANE_")}
    environment["FAIRLANE_URL"] = f"sqlite:///{folder}/jobs.db"
    there = {"cwd": folder, "env": environment, "text": True}

    def python(*arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, timeout=90, **there)

    with ExitStack() as workers:
        for app in re.findall(r"<!-- *worker: *(\S+) *-->", text):
            command = [sys.executable, "-m", "fairlane", "worker", app]
            workers.callback(workers.enter_context(subprocess.Popen(command, **there)).terminate)
        ran = python(SCRIPT)
    tests = [name for name in files if Path(name).name.startswith("test_")]
    plugin = ["-p", "no:fairlane", "-p", "fairlane.testing.plugin"]  # this checkout's, installed or not
    return python("-m", "pytest", *plugin, *tests) if tests and ran.returncode == 0 else ran


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ +(.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for match in LINK.finditer(re.sub(r"`[^`\n]*`", "", prose_of(page))):
        link = match[1] or match[2]
        if re.match(r"\w+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_examples_run(page, tmp_path):
    ran = run_examples(page.read_text("utf-8"), tmp_path)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=name_of)
def test_a_pages_relative_links_resolve(page):
    assert broken_links(page) == []


def test_the_readmes_table_lists_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\((docs/[^)#]+)\)", prose_of(ROOT / "README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(map(name_of, PAGES[1:]))


def words_in_code(page):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", prose_of(ROOT / "docs" / page)))))


def test_the_reference_names_every_export_and_option():
    options = [TaskOptions, Using, ScheduleOptions, WorkerArguments]
    names = {*fairlane.__all__, *fairlane.testing.__all__, *fairlane.web.__all__}
    names |= {name for each in options for name in each.__annotations__}
    assert names - words_in_code("reference.md") == set()


def test_the_reference_names_every_member_of_the_handles():
    app = fairlane.App()
    parts = [part for name, part in vars(app).items() if not name.startswith("_")]
    handles = [app, *parts, fairlane.Task, fairlane.Job, fairlane.JobContext, fairlane.Workflow]
    members = {name for handle in handles for name in dir(handle) if not name.startswith("_")}
    twins = {f"a{name}" for name in members}
    assert members - twins - words_in_code("reference.md") == set()


def test_the_architecture_maps_every_layer():
    [contract] = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    source = prose_of(ROOT / "docs/architecture.md").partition("## The source")[2].partition("\n## ")[0]
    rows = [re.findall(r"`(\w+)", paths) for paths in re.findall(r"^\| (`[^|]+)\|", source, re.MULTILINE)]
    assert [" | ".join(row) for row in rows] == contract["layers"]


def test_the_architecture_lists_every_kind_of_record_that_has_a_name():
    kinds = {value for name, value in vars(keys).items() if re.fullmatch("[A-Z]+", name)}
    assert kinds - {keys.TIMERS, keys.ORDER} - words_in_code("architecture.md") == set()


def test_a_pages_test_file_is_run_by_pytest(tmp_path):
    ran = run_examples("<!-- file: test_it.py -->\n```python\ndef test_it():\n    assert 0\n```\n", tmp_path)
    assert ran.returncode == 1
    assert "1 failed" in ran.stdout


def test_a_failing_example_is_reported_at_its_line_in_the_page(tmp_path):
    page = "# Title\n```python\nx = 1\n```\n```sh\nls\n```\n- Item\n  ```python\n  assert x == 2\n  ```\n"
    ran = run_examples(page, tmp_path)
    assert ran.returncode == 1
    assert "line 10," in ran.stderr
    assert "AssertionError" in ran.stderr


def test_a_named_file_is_run_even_if_no_example_imports_it(tmp_path):
    page = "<!-- file: shop/tasks.py -->\n\n```python\nraise SystemExit(7)\n```\n"
    assert run_examples(page, tmp_path).returncode == 7


def test_a_compile_only_block_is_checked_and_not_run():
    assert files_of("<!-- compile only -->\n```python\nawait missing()\n```\n") == {}
    with pytest.raises(SyntaxError):
        files_of("<!-- compile only -->\n```python\ndef\n```\n")


def test_a_misspelt_marker_is_refused():
    with pytest.raises(ValueError, match="Unknown marker"):
        files_of("<!-- compile-only -->\n```python\npass\n```\n")


def test_links_to_missing_files_and_headings_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n[1](page.md#a-b-c) [2](#d) [3](gone.md) [4](https://example.com) `x[5](y)`\n"
    )
    assert broken_links(page) == ["#d", "gone.md"]
