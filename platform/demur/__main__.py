"""Starts the `demur` command with as little waiting for imports as it can."""

import os
import sys

from demur.cli.resident import run_in_resident
from demur.processes import quick_imports, start_spare


def start() -> None:
    arguments = sys.argv[1:]
    runs_here = arguments[:1] == ["run"] and not os.environ.get("DEMUR_URL")
    if runs_here and {"-h", "--help"}.isdisjoint(arguments):
        if (status := run_in_resident(arguments)) is not None:
            sys.exit(status)
        start_spare("demur_workers")
    with quick_imports():
        from demur.cli.main import load_command, main

        load_command(arguments[0] if arguments else "")
    main(prog_name="demur")


if __name__ == "__main__":
    start()
