"""Saves this version's formats for later versions to open: `./run python -m tests.saved.add`.

Run it when the schema or the model file gains a version, or a kind is added. It overwrites nothing.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scratch import scratch_installation
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.archive import FORMAT_VERSION
from demur.method.gates.base import GATES
from demur.method.model_file import dump_model
from demur.method.money import Money
from demur.method.utilities import Utilities
from demur.operations.backup import back_up
from demur.settings import Settings
from demur.store.database import Database
from demur.store.programs import find_programs
from demur.store.schema import latest_version
from tests.support.data import blobs
from tests.support.world import furnish

HERE = Path(__file__).parent
REFINED = Utilities(tp=1, fn=0.6, fp=0, tn=0.9, refined={("accept", "ash", "birch"): 0.3})
MONEY = Money(wrong={"ash": 9}, mistake=4, review=1, reviewer_accuracy=0.95)
KINDS = {name: {"gate": name} for name in GATES.all()} | {
    "threshold": {"gate": "threshold", "classifier": "logistic"},
    "class-threshold": {"gate": "class-threshold", "classifier": "boosted"},
    "bayes": {"gate": "bayes", "second_level": "tp=1,fn=0.8,fp=0,tn=0.9", "vote_window": 3},
    "logistic": {"gate": "logistic", "classifier": "probabilities"},
    "own-answers": {"gate": "bayes", "classifier": "probabilities"},
    "nested": {"gate": "threshold", "protocol": "nested", "folds": 3},
    "relative-doubt": {
        "gate": "class-threshold",
        "max_rejected": 0.2,
        "by": "x3",
        "limits_by_group": True,
    },
    "two-limits": {"gate": "bayes", "max_rejected": 0.3, "max_error": 0.4},
    "by-group": {"gate": "average", "max_rejected": 0.2, "by": "x3", "limits_by_group": True},
    "answer-cut": {"gate": "threshold", "withhold": "cedar"},
    "blend": {"gate": "threshold", "classifier": "blend"},
    "paper": {"gate": "bayes", "protocol": "paper"},
}


def table(rows, seed):
    """Numbers with gaps, a category, and a model's probabilities, answers and raw score."""
    frame = blobs(rows, seed=seed)
    odds = 2 ** frame[["x0", "x1", "x2"]].set_axis(["p_ash", "p_birch", "p_cedar"], axis=1)
    frame = frame.join(odds.div(odds.sum(axis=1), axis=0))
    return frame.assign(
        guess=odds.idxmax(axis=1).str.removeprefix("p_"),
        points=odds.max(axis=1),
        x0=frame.x0.mask(frame.index % 9 == 0),
        x3=frame.x3.gt(0).map("is {}".format),
    )


def save_models(folder):
    folder.mkdir(exist_ok=True)
    cases = table(60, seed=1)
    if not (folder / "cases.csv").exists():
        cases.to_csv(folder / "cases.csv", index=False)
    for kind, options in KINDS.items():
        if (folder / f"{kind}.demur").exists():
            continue
        frame = table(300, seed=0)
        if options.get("classifier") != "probabilities":
            frame = frame.filter(regex="^(?!p_)")
        reading = ReadingSpec(ignore=["guess", "points"])
        if kind == "own-answers":
            reading = ReadingSpec(score=["points"], predicted=["guess"])
        dataset = read_dataset(frame.to_parquet(), reading, Settings()).dataset
        spec = ExperimentSpec(**options)
        profile = MONEY if spec.limited or spec.withhold else REFINED
        model = (
            run_experiment(dataset, make_split(dataset, spec), spec, [profile]).profiles[0].model
        )
        (folder / f"{kind}.demur").write_bytes(dump_model(model))
        answers = model.decide(cases)[["predicted", "rejected", "score"]]
        answers.to_csv(folder / f"{kind}.csv", index=False)


def save_backup(file):
    with scratch_installation() as admin, TemporaryDirectory() as folder:
        furnish(admin.db)
        # A backup names its home, so give it one that says nothing of this machine.
        settings = Settings(home="/nonexistent", pg_bin=find_programs(admin.db.settings))
        back_up(Database(admin.db.url, settings), Path(folder) / "backup")
        file.write_bytes(gzip.compress((Path(folder) / "backup").read_bytes()))


if __name__ == "__main__":
    save_models(HERE / f"models-{FORMAT_VERSION}")
    if not (backup := HERE / f"schema-{latest_version()}.tar.gz").exists():
        save_backup(backup)
