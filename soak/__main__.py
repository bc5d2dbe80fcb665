"""The command line of `scripts/soak`. It exits with 1 if a check fails."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from soak import mixed, pooler, snapshot

STORES = ("sqlite", "postgres", "redis")


def positive(text: str) -> float:
    if not 0 < (number := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return number


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description="Long runs, on servers that they start.")
    runs = parser.add_subparsers(dest="run", required=True)
    mix = runs.add_parser("mixed", help="every kind of job, with short retention, on the stores side by side")
    mix.add_argument("--minutes", type=positive, default=20)
    mix.add_argument("--rounds", type=positive, default=2, help="rounds of about 35 jobs, a second")
    mix.add_argument("--store", choices=STORES, action="append", help="repeatable; all by default")
    held = runs.add_parser("snapshot", help="PostgreSQL under load, while another session holds a snapshot")
    held.add_argument("--minutes", type=positive, default=5)
    held.add_argument("--rate", type=positive, default=5000, help="jobs a second")
    runs.add_parser("pooler", help="latency behind PgBouncer; run scripts/deployments.sh first")
    options = parser.parse_args()

    if options.run == "snapshot":
        reports = [snapshot.run(options.minutes, int(options.rate))]
    elif options.run == "pooler":
        reports = [pooler.run()]
    else:
        stores = options.store or STORES
        with ProcessPoolExecutor(len(stores), get_context("spawn"), max_tasks_per_child=1) as processes:
            run = partial(mixed.run, minutes=options.minutes, rounds_a_second=options.rounds)
            reports = list(processes.map(run, stores))
    print("", *reports, sep="\n")
    return 0 if all(report.passed for report in reports) else 1


if __name__ == "__main__":
    sys.exit(main())
