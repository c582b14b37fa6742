"""The part of an experiment's or a sweep's form that says what each outcome is worth."""

from flask import request

from demur.datasets.datasets import DatasetView
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import typed_profile
from demur.runs import experiments
from demur.runs.requests import Submission
from demur_web.forms import typed_values
from demur_web.guard import caller
from demur_web.profiles.money import money_was_typed, typed_money

_CLASSES_PRICED = 12


def profile_choice(dataset: DatasetView, at_first: list[int]) -> dict[str, object]:
    """What `experiments/profiles.html` shows. A fresh form ticks the `at_first` profiles."""
    asked = request.args.getlist("profile_id", type=int) if request.method == "GET" else []
    asked += request.form.getlist("profile_id", type=int)
    chosen = [profile_id for profile_id in asked if 0 < profile_id < 2**63]
    if not chosen and not request.form:
        chosen = at_first
    classes = list(dataset.preview.classes)
    return {
        "profiles": experiments.offered_profiles(caller(), dataset.team_id, chosen),
        "chosen": chosen,
        "money_typed": money_was_typed(),
        "priced_classes": classes if len(classes) <= _CLASSES_PRICED else [],
        "default_utilities": DEFAULT_UTILITIES,
        "default_name": typed_profile(DEFAULT_UTILITIES).name,
    }


def typed_submission(dataset_id: int) -> dict[str, object]:
    return typed_values(Submission, request.form) | {
        "dataset_id": dataset_id,
        "profile_ids": request.form.getlist("profile_id"),
        "money": [typed_money()] if money_was_typed() else [],
    }


def typed_leads() -> bool:
    """Whether utilities or costs were typed, which then give the headline."""
    return bool("".join(request.form.getlist("utilities")[-1:]).strip()) or money_was_typed()
