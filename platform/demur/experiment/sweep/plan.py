"""A sweep's runs: every combination of its values, less the impossible and the repeated."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from pydantic import JsonValue, ValidationError, computed_field

from demur.dataset import Dataset
from demur.errors import InputError, LimitError
from demur.experiment.report import Part
from demur.experiment.resolve import check, resolve
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split, minding_copies
from demur.experiment.sweep.spec import SweepSpec, as_typed, option_fields
from demur.method.gates.base import GATES
from demur.method.utilities import Utilities
from demur.settings import Settings
from demur.wording import counted

_OF_ROWS = {
    "protocol",
    "split",
    "group_column",
    "time_column",
    "held_out_share",
    "weight_column",
    "withhold",
}
_OF_SPLIT = {*_OF_ROWS, "folds"}
_AFTER_THE_CLASSIFIER = {
    *("gate", "gate_candidates", "use_inputs", "second_level", "vote_window", "vote_top"),
    *("max_rejected", "max_error", "confidence", "limits_by_group", "upstream_version"),
}


class Setting(Part):
    """One combination of values. It leaves out the options that have no effect with the others."""

    name: str
    values: dict[str, JsonValue]
    rows: str
    """Its values that decide which rows train and which are held out. Only settings that agree on
    these are ranked together."""
    stands_for: list[dict[str, str]]
    """The combinations of the varied options that come to this setting."""


class LeftOut(Part):
    name: str
    reason: str


class Plan(Part):
    settings: list[Setting]
    seeds: list[int]
    fits: int
    """How many times a classifier is trained. Runs that differ only after it share one."""
    repeats: int
    """How many combinations were dropped, because they come to the same as another."""
    left_out: list[LeftOut]
    """The combinations that cannot run."""
    in_time_order: bool = False
    """Whether further splits were asked for in vain, since each would hold out the same rows."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def runs(self) -> int:
        return len(self.settings) * len(self.seeds)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        splits = counted(len(self.seeds), "split")
        said = f"{counted(self.runs, 'run')}: {counted(len(self.settings), 'setting')} on {splits}."
        if 0 < self.fits < self.runs:
            said += f" They share {counted(self.fits, 'fitted classifier')}."
        if self.in_time_order:
            said += " Rows in time order can be split in one way only."
        if self.repeats:
            said += f" Dropped as the same as another setting: {self.repeats:,}."
        if self.left_out:
            said += f" Left out as impossible: {len(self.left_out):,}."
        return said


class _Kept(NamedTuple):
    """A setting's spec, as it was asked for and as it will run."""

    asked: ExperimentSpec
    resolved: ExperimentSpec
    combinations: list[dict[str, JsonValue]]


@dataclass(frozen=True)
class Planned:
    plan: Plan
    specs: list[_Kept]

    def runs(self) -> Iterator[tuple[int, ExperimentSpec, str, str | None]]:
        """Each run's setting and spec, with keys that are equal for equal splits and fits.

        They come split by split, and in each, first the runs whose fits the others wait for.
        """
        fits = [_fit_key(each.resolved) for each in self.specs]
        splits = [_key(each.resolved, _OF_SPLIT) for each in self.specs]
        order = sorted(range(len(fits)), key=lambda setting: fits.index(fits[setting]) < setting)
        for seed, setting in product(self.plan.seeds, order):
            spec, fit = self.specs[setting].asked.model_copy(update={"seed": seed}), fits[setting]
            split = f"{seed} {splits[setting]}"
            yield setting, spec, split, f"{seed} {fit}" if fit and fits.count(fit) > 1 else None


def plan_sweep(
    dataset: Dataset, sweep: SweepSpec, profiles: Sequence[Utilities], settings: Settings
) -> Planned:
    if sweep.most_runs > settings.max_sweep_runs:
        raise LimitError(_too_many(sweep, settings.max_sweep_runs))
    values, seeds = sweep.values | {"seed": [0]}, _seeds(sweep)
    varied = [name for name in option_fields() if len(values.get(name, ())) > 1]
    kept: dict[str, _Kept] = {}
    left_out, splits, combinations = [], set(), list(product(*values.values()))
    for given in (dict(zip(values, each, strict=True)) for each in combinations):
        _refuse_bad_values(given := given | {"seed": seeds[0]})
        try:
            asked = minding_copies(dataset, ExperimentSpec.parse(given))
            resolved = resolve(dataset, asked)
            check(dataset, resolved, profiles, settings.max_subsets)
            if (split := _key(resolved, _OF_SPLIT)) not in splits:
                make_split(dataset, resolved)
                splits.add(split)
        except InputError as error:
            left_out.append(LeftOut(name=_name({n: given[n] for n in varied}), reason=str(error)))
        else:
            same = kept.setdefault(_key(resolved, option_fields()), _Kept(asked, resolved, []))
            same.combinations.append(asked.model_dump(mode="json", include=set(varied)))
    if not (found := list(kept.values())):
        raise InputError(left_out[0].reason)
    if in_time_order := sweep.seeds > 1 and all(each.resolved.split == "time" for each in found):
        seeds = seeds[:1]
    plan = Plan(
        settings=list(_settings(found, varied)),
        seeds=seeds,
        fits=len(seeds) * len({_fit_key(each.resolved) for each in found} - {None}),
        repeats=len(combinations) - len(found) - len(left_out),
        left_out=left_out,
        in_time_order=in_time_order,
    )
    return Planned(plan, found)


def _too_many(sweep: SweepSpec, most: int) -> str:
    counts = {name: len(values) for name, values in sweep.values.items()} | {"seeds": sweep.seeds}
    factors = " × ".join(f"{count:,} of {name}" for name, count in counts.items() if count > 1)
    return (
        f"That makes {sweep.most_runs:,} runs ({factors}), and a sweep holds at most {most:,}. Try "
        "fewer values, or raise DEMUR_MAX_SWEEP_RUNS."
    )


def _seeds(sweep: SweepSpec) -> list[int]:
    given = [ExperimentSpec.parse({"seed": each}).seed for each in sweep.values.get("seed", [0])]
    ExperimentSpec.parse({"seed": given[0] + sweep.seeds - 1})
    return list(dict.fromkeys([*given, *range(given[0], given[0] + sweep.seeds)]))


def _refuse_bad_values(given: dict[str, JsonValue]) -> None:
    """A value that is wrong in itself is a slip, unlike two that do not go together."""
    try:
        ExperimentSpec.model_validate(given)
    except ValidationError as error:
        if any(fault["loc"] for fault in error.errors()):
            ExperimentSpec.parse(given)


def _settings(found: list[_Kept], varied: list[str]) -> Iterator[Setting]:
    rows = [json.loads(_key(each.resolved, _OF_ROWS)) for each in found]
    alike = {n for n in _OF_ROWS if len({as_typed(each.get(n)) for each in rows}) == 1}
    several_classifiers = len({each.resolved.classifier for each in found}) > 1
    for (_, as_run, combinations), own_rows in zip(found, rows, strict=True):
        values: dict[str, JsonValue] = (
            {"classifier": as_run.classifier} if several_classifiers else {}
        )
        hidden = as_run.unused_options().union(values)
        values |= {name: combinations[0][name] for name in varied if name not in hidden}
        yield Setting(
            name=_name(values) or "no option varied",
            values=values,
            rows=_name({name: given for name, given in own_rows.items() if name not in alike}),
            stands_for=[{name: as_typed(each[name]) for name in varied} for each in combinations],
        )


def _name(values: dict[str, JsonValue]) -> str:
    parts = (f"{name.replace('_', ' ')} {as_typed(value)}" for name, value in values.items())
    return ", ".join(parts)


def _fit_key(spec: ExperimentSpec) -> str | None:
    if spec.classifier == "probabilities":
        return None
    before = option_fields().keys() - _AFTER_THE_CLASSIFIER - GATES.options().keys()
    return f"{_key(spec, before)} reserving {spec.max_error is not None}"


def _key(spec: ExperimentSpec, names: Collection[str]) -> str:
    used = set(names) - spec.unused_options() - {"seed"}
    return json.dumps(spec.model_dump(mode="json", include=used))
