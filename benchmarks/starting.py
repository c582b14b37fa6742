"""The time from a command, or a new process, to its answer.

./run python -m benchmarks.starting FOLDER

FOLDER holds `uci/yeast.data`. Everything runs in a throwaway installation, on loopback.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import click
from sklearn.ensemble import RandomForestClassifier

from benchmarks.scratch import clouds
from benchmarks.timing import Figure, report, side_by_side
from demur import AutoClassifier, Gate, GatedClassifier, evaluate
from demur.settings import Settings
from demur.store.programs import find_programs

DEMUR = Path(sys.executable).with_name("demur")


def python(code: str, **variables: str) -> None:
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True)


def until_printed(file: Path, env: dict[str, str]) -> float:
    """The seconds until `demur run` has printed its result. It is then left to end."""
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([DEMUR, "run", file], env=env, text=True, **pipes) as command:
        next(line for line in command.stdout if "Held-out net gain" in line)
        taken = time.perf_counter() - started
        command.stdout.read()
    return taken


def runs(file: Path, folder: Path) -> Iterator[Figure]:
    env = os.environ | {
        "DEMUR_HOME": str(folder / "home"),
        "DEMUR_PG_BIN": str(find_programs(Settings(home=folder))),
        "NUMBA_CACHE_DIR": str(folder / "kernels"),
    }
    work, start = partial(evaluate, file), partial(python, "import pandas")

    def against_floor(rounds: int) -> tuple[float, float]:
        timed = [
            (until_printed(file, env), sum(side_by_side(work, start, rounds=1)))
            for _ in range(rounds)
        ]
        return tuple(map(min, zip(*timed, strict=True)))

    work()
    first, (alone, floor) = until_printed(file, env), against_floor(2)
    with subprocess.Popen([DEMUR, "up", "--port=0"], env=env, stdout=subprocess.PIPE) as up:
        next(line for line in up.stdout if b"/sign-in/" in line)
        beside, floor_beside = against_floor(5)
        up.terminate()
    detail = f"{beside:.1f} against {floor_beside:.1f} s"
    yield Figure("demur run, with demur up", beside / floor_beside, 1.3, detail, at_most=True)
    detail = f"{alone:.1f} against {floor:.1f} s"
    yield Figure("demur run, nothing running", alone / floor, 2, detail, at_most=True)
    detail = f"{first:.1f} against {alone:.1f} s"
    yield Figure("The first run, against a later one", first / alone, 2.5, detail, at_most=True)


def first_answer(folder: Path) -> Figure:
    table = clouds(1500, 8, 10)
    X, y = table.drop(columns="label").to_numpy(), table["label"]
    GatedClassifier(AutoClassifier(), Gate(kind="average")).fit(X, y).save(ours := folder / "ours")
    (theirs := folder / "forest").write_bytes(pickle.dumps(RandomForestClassifier().fit(X, y)))
    case = X[:1].tolist()
    loaded = f"import demur; demur.load({str(ours)!r}).decide({case})"
    unpickled = f"import pickle; pickle.load(open({str(theirs)!r}, 'rb')).predict({case})"
    own, forest = side_by_side(
        lambda: python(loaded, NUMBA_CACHE_DIR=mkdtemp(dir=folder)), partial(python, unpickled)
    )
    detail = f"{own:.2f} against {forest:.2f} s"
    return Figure(
        "Loading and answering, against a forest", own / forest, 1.5, detail, at_most=True
    )


@click.command(help=__doc__)
@click.argument("folder", type=Path)
def main(folder: Path) -> None:
    with TemporaryDirectory(prefix="demur-benchmark-") as made:
        (scratch := Path(made)).chmod(0o755)
        figures = [first_answer(scratch), *runs(folder / "uci" / "yeast.data", scratch)]
    sys.exit(report("Starting", figures))


if __name__ == "__main__":
    main()
