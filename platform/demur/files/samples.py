"""The three public tables of the demo and of the paper's studies."""

from dataclasses import dataclass
from importlib import resources

from demur.dataset import Dataset
from demur.errors import InputError
from demur.files.export import csv_lines
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings

_TITLES_AND_CREDITS = {
    "glass": ("Glass identification", "B. German; donated by V. Spiehler"),
    "yeast": ("Yeast protein localisation", "K. Nakai; donated by P. Horton"),
    "tumour": ("Breast tumour diagnosis", "W. Wolberg, W. N. Street and O. Mangasarian"),
}
_HEADERS = {
    "glass": "id,RI,Na,Mg,Al,Si,K,Ca,Ba,Fe,type",
    "yeast": "name mcg gvh alm mit erl pox vac nuc site",
}
_LABELS = {"glass": "type", "yeast": "site", "tumour": "diagnosis"}

SAMPLES = tuple(_TITLES_AND_CREDITS)


@dataclass(frozen=True)
class Sample:
    name: str
    file_name: str
    title: str
    credit: str
    content: bytes
    spec: ReadingSpec


def sample_file(name: str) -> Sample:
    if name not in SAMPLES:
        raise InputError(f"There is no sample {name!r}. The samples are {', '.join(SAMPLES)}.")
    title, authors = _TITLES_AND_CREDITS[name]
    if name in _HEADERS:
        file_name = f"{name}.data"
        rows = (resources.files("demur.files") / "sample_data" / file_name).read_bytes()
        content = f"{_HEADERS[name]}\n".encode() + rows
    else:
        file_name, content = f"{name}.csv", _tumour_csv()
    credit = f"{authors}. From the UCI Machine Learning Repository."
    return Sample(name, file_name, title, credit, content, ReadingSpec(label=_LABELS[name]))


def load_sample(name: str) -> Dataset:
    sample = sample_file(name)
    # With the default limits: a host's own are meant for what its users send.
    return read_dataset(sample.content, sample.spec, Settings.model_construct()).dataset


def _tumour_csv() -> bytes:
    from sklearn.datasets import load_breast_cancer  # Slow to import, and only needed here.

    data = load_breast_cancer()
    rows = ([*row, "MB"[target]] for row, target in zip(data.data, data.target, strict=True))
    return "".join(csv_lines([*data.feature_names, _LABELS["tumour"]], rows)).encode()
