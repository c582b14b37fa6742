"""`mlflow db upgrade` as a process that reads its address, with any password, from its input."""

import sys

from mlflow.db import upgrade

if __name__ == "__main__":
    upgrade([sys.stdin.read()])
