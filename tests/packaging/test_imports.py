"""What `import fairlane` loads. Its time follows from that, and is too noisy to assert."""

import subprocess
import sys

LIST_MODULES = """
import sys
before = set(sys.modules)
import fairlane
app = fairlane.App()
app.task(lambda: 1, name="one")
print(*set(sys.modules) - before)
"""


def test_importing_and_defining_a_task_load_no_extra_no_worker_and_no_command_line():
    loaded = set(subprocess.check_output([sys.executable, "-c", LIST_MODULES], text=True).split())
    packages = {name.partition(".")[0] for name in loaded if not name.startswith("_")}
    assert packages - sys.stdlib_module_names <= {
        "fairlane",
        "msgspec",
        "uuid_utils",
        "cronsim",
        "typing_extensions",
    }
    parts = {f"fairlane.{name}" for name in ("cli", "web", "worker", "contrib", "testing", "store.sqlite")}
    assert not loaded & {*parts, "asyncio", "multiprocessing", "sqlite3", "ssl"}
