"""The command line: choose a scenario, start the stores that it needs, and run it."""

import argparse
import importlib
import pkgutil
import signal
import sys

from benchmarks import scenarios, stores
from benchmarks.trial import TrialFailed

DEFAULT_SCENARIO = "compare"


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", epilog=f"The default is {DEFAULT_SCENARIO}. Each scenario has its own --help."
    )
    commands = parser.add_subparsers(title="scenarios")
    for module in pkgutil.iter_modules(scenarios.__path__):
        scenario = importlib.import_module(f"{scenarios.__name__}.{module.name}")
        command = commands.add_parser(module.name, help=scenario.__doc__, description=scenario.__doc__)
        command.add_argument("--stores", nargs="+", choices=stores.NAMES, default=stores.NAMES)
        command.set_defaults(run=scenario.run)
        scenario.add_options(command)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = [DEFAULT_SCENARIO, *words]
    return parser.parse_args(words)


def main() -> None:
    options = parse(sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers and servers are stopped
    try:
        with stores.running(options.stores) as running:
            options.run(options, running)
    except TrialFailed as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
