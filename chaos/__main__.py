"""The command line. It exits with 1 if a promise was broken, and then keeps the logs."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from chaos.plan import Plan
from chaos.run import run


def positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return number


def main():
    parser = argparse.ArgumentParser(
        "scripts/chaos",
        description="Run jobs through crashes and outages on loopback, and check the promises.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    option = parser.add_argument
    option("--store", choices=["sqlite", "postgres", "redis"], default=Plan.store, help="started afresh")
    option("--jobs", type=positive, default=Plan.jobs, help="the least number to be acknowledged")
    option("--faults", type=positive, default=Plan.faults, help="about four begin in each lease period")
    option("--seed", type=int, default=Plan.seed, help="fixes the faults' order, victims and lengths")
    option("--lease", type=positive, default=Plan.lease, help="in seconds; faults' lengths follow it")
    option("--workers", type=positive, default=Plan.workers, help="each with one executor")
    option("--producers", type=positive, default=Plan.producers, help="processes that enqueue")
    plan = Plan(**vars(parser.parse_args()))

    folder = Path(tempfile.mkdtemp(prefix="fairlane-chaos-"))
    print(f"{plan}\nThe logs are in {folder}.", flush=True)
    report = run(plan, folder)
    print(report)
    if report.violations:
        sys.exit(1)
    shutil.rmtree(folder)


main()
