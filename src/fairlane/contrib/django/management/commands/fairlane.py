"""`manage.py fairlane ...` is the `fairlane` command, for the project's app."""

import os
import sys
from argparse import REMAINDER, ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from fairlane.cli import main
from fairlane.contrib.django import runtime


class Command(BaseCommand):
    help = "Runs a worker, or any other fairlane command, for this project."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("arguments", nargs=REMAINDER, help="Such as: worker --threads 4")

    def handle(self, *args: Any, **options: Any) -> None:
        # Django has acted on these already, wherever they stood.
        djangos = ArgumentParser(add_help=False, allow_abbrev=False)
        djangos.add_argument("--settings")
        djangos.add_argument("--pythonpath")
        djangos.add_argument("--skip-checks", action="store_true")
        given, arguments = djangos.parse_known_args(options["arguments"])
        if arguments[:1] == ["worker"] and not given.skip_checks:
            self.check()
        os.environ["FAIRLANE_APP"] = runtime.target
        if "--reload" in arguments:  # it runs the command again, without manage.py
            os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        argv, sys.argv = sys.argv, [sys.argv[0], *arguments]
        try:
            main()
        except SystemExit as exit:
            if exit.code:
                raise
        finally:
            sys.argv = argv
