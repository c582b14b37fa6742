"""How close the expected figures come, before any label, on three real streams.

./run python -m benchmarks.expected DATA [--nannyml PYTHON]

DATA holds tables/electricity.csv, tables/weather.csv, outputs/employment_2015.parquet and
outputs/employment_2016_2017.parquet. A default run is made on 2015, or on the first 30% of a table
with a split by time. The other rows come in chunks, and each chunk's expected figures are set
against its true ones. NannyML needs older libraries than Demur, so it runs in another interpreter.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from sklearn.isotonic import IsotonicRegression

from benchmarks.timing import Figure, report
from demur.dataset import Dataset
from demur.experiment.reference_data import ReferenceData, expected
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.bands import band_of
from demur.method.model import Model
from demur.method.tallies import TALLY
from demur.method.utilities import DEFAULT_UTILITIES
from demur.method.valuation import Decisions, value
from demur.settings import Settings

CHUNK = 2000
TARGETS = {"employment": 0.004, "electricity": 0.015, "weather": 0.011}

# CBPE's estimate of the accuracy, fitted to the accepted held-out rows, for each chunk's accepted.
_CBPE = """
import sys, nannyml, pandas
reference, later = (pandas.read_csv(name) for name in sys.argv[1:])
estimator = nannyml.CBPE(
    metrics=["accuracy"], y_pred_proba="p", y_pred="predicted", y_true="label",
    problem_type="classification_binary", chunk_number=1,
).fit(reference)
for _, chunk in later.groupby("chunk"):
    found = estimator.estimate(chunk.drop(columns="label").reset_index(drop=True))
    print(1 - found.filter(period="analysis").to_df()["accuracy", "value"].iloc[-1])
"""


def streams(data: Path) -> Iterator[tuple[str, Dataset, int, ExperimentSpec]]:
    """Each whole stream, with the number of rows that its run gets."""
    years = [pd.read_parquet(data / f"outputs/employment_{y}.parquet") for y in (2015, "2016_2017")]
    both = pd.concat(years).drop(columns=["id", "year"]).astype("str").to_csv(index=False).encode()
    read = read_dataset(both, ReadingSpec(label="employed"), Settings()).dataset
    yield "employment", read, len(years[0]), ExperimentSpec()
    for name in ("electricity", "weather"):
        read = read_dataset(data / f"tables/{name}.csv", ReadingSpec(), Settings()).dataset
        yield name, read, round(0.3 * len(read)), ExperimentSpec(split="time")


def answers(model: Model, dataset: Dataset, rows: pd.DataFrame) -> pd.DataFrame:
    decided, labels = model.decide(rows), rows[dataset.label]
    return decided.assign(
        label=labels,
        p=model.scored(rows)[0][:, 1],
        wrong=decided["predicted"] != labels,
        gain=value(Decisions.of(decided, labels, model.classes), model.utilities).gains,
    )


def by_cbpe(python: Path, model: Model, *tables: pd.DataFrame) -> list[float]:
    with TemporaryDirectory() as folder:
        files = [Path(folder) / f"{number}.csv" for number in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            binary = {name: table[name].eq(model.classes[1]) * 1 for name in ("label", "predicted")}
            table.assign(**binary)[~table["rejected"]].drop(columns="answer").to_csv(file)
        # Otherwise NannyML reports its use to its makers.
        quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
        found = subprocess.check_output([python, "-Wignore", "-c", _CBPE, *files], env=quiet)
    return list(map(float, found.split()))


def measure(
    name: str, stream: Dataset, first: int, spec: ExperimentSpec, nannyml: Path | None
) -> Iterator[Figure]:
    dataset = Dataset(stream.frame[:first], stream.columns, stream.outputs)
    run = run_experiment(dataset, make_split(dataset, spec), spec, [DEFAULT_UTILITIES])
    made = run.profiles[0]
    of_run = ReferenceData.of(made.model, made.scored, dataset, run.spec, latest_held_out=False)
    held_out = answers(made.model, dataset, dataset.frame.iloc[made.scored["row"]])
    later = answers(made.model, stream, stream.frame[first:])
    later = later.assign(chunk=np.arange(len(later)) // CHUNK)[: len(later) // CHUNK * CHUNK]
    rejections = held_out[held_out["rejected"]]
    isotonic = IsotonicRegression(out_of_bounds="clip")
    isotonic.fit([*rejections["score"], 0], [*rejections["gain"], 0])
    rows = []
    for _, chunk in later.groupby("chunk"):
        scores, rejected = chunk["score"].to_numpy(), chunk["rejected"].to_numpy()
        tallies = np.zeros(len(chunk), TALLY)
        tallies["predictions"], tallies["band"] = 1, band_of(scores, rejected, made.bands.edges)
        found = expected(tallies, made.bands, of_run)
        assert found
        rows.append(
            {
                "gain": chunk["gain"].mean(),
                "error": chunk["wrong"][~rejected].mean(),
                "expected gain": found.net_gain,
                "expected error": found.accepted_error,
                "isotonic": np.mean(isotonic.predict(scores) * rejected),
            }
        )
    chunks = pd.DataFrame(rows)

    def miss(figure: str, estimate: object) -> float:
        return float((chunks[figure] - estimate).abs().mean())

    promised = miss("gain", made.report.net_gain.held_out)
    detail = f"promise {promised:.4f}, isotonic map {miss('gain', chunks['isotonic']):.4f}"
    gain = miss("gain", chunks["expected gain"])
    yield Figure(f"{name}: net gain", gain, TARGETS[name], detail, at_most=True)
    detail = f"promise {miss('error', held_out['wrong'][~held_out['rejected']].mean()):.4f}"
    if nannyml:
        detail += f", CBPE {miss('error', by_cbpe(nannyml, made.model, held_out, later)):.4f}"
    yield Figure(f"{name}: accepted error", miss("error", chunks["expected error"]), None, detail)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--nannyml", type=Path, help="A Python interpreter that has NannyML.")
def main(data: Path, nannyml: Path | None) -> None:
    figures = [figure for stream in streams(data) for figure in measure(*stream, nannyml)]
    sys.exit(report(f"Mean absolute error over chunks of {CHUNK:,} cases", figures))


if __name__ == "__main__":
    main()
