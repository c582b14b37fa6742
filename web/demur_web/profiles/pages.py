import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.wrappers import Response as Redirect

from demur.catalogue.requests import Listing
from demur.datasets import datasets
from demur.errors import InputError
from demur.method.elicitation import all_cells, wording
from demur.method.utilities import DEFAULT_UTILITIES, OUTCOMES, Cell
from demur.profiles import profiles
from demur.profiles.profiles import ProfileView
from demur.profiles.requests import MOST_CLASSES, CostsSpec, MoneySpec, ProfileSpec, UtilitiesSpec
from demur.profiles.tables import ProfileRow
from demur.specs.fields import spec_fields
from demur.values import as_text
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import in_navigation, shows
from demur_web.profiles.interviews import lotteries_of, query_of
from demur_web.profiles.money import typed_money, wrong_field

blueprint = Blueprint("profiles", __name__, url_prefix="/profiles")
blueprint.add_app_template_filter(wording)
blueprint.add_app_template_filter(as_text)
blueprint.add_app_template_global(wrong_field)
blueprint.add_app_template_global(MoneySpec, "money_spec")
blueprint.add_app_template_global(query_of, "interview_query")


@blueprint.get("")
@in_navigation("Profiles", 50)
def index() -> ResponseReturnValue:
    return list_page("profiles", ProfileView, profiles.list_profiles, from_query(Listing))


@blueprint.get("/<int:profile_id>")
@shows(ProfileRow)
def show(profile_id: int) -> str:
    versions = profiles.list_versions(caller(), profile_id)
    profile = next(each for each in versions if each.id == profile_id)
    return render_template("profiles/show.html", profile=profile, versions=versions)


@blueprint.route("/new", methods=["GET", "POST"])
def new() -> str | Redirect:
    """Typed utilities, or `?by=money` or `?by=costs`; filled in from any version `like`."""
    caller().require_writer()
    by, like = request.args.get("by"), revised()
    if by == "money":
        return _from_money(like)
    by = "costs" if by == "costs" else "utilities"
    start = _starting_values(by, like)
    cells = {cell[:3]: cell[3] for cell in start.refined} if start else {}
    stored = [name for cell in cells for name in cell[1:]]
    classes = _few_enough(request.form.getlist("shown") if request.form else stored)
    with showing_refusal():
        # What is saved is what the grid showed, even if the list of classes was edited since.
        if request.method == "POST" and "refine" not in request.form:
            return save({by: _typed(by, classes)}, like)
        classes = chosen_classes(classes)
    return render_template(
        "profiles/new.html",
        by=by,
        like=like,
        start=start,
        cells=cells,
        classes=classes,
        field_of=_field_of,
        datasets=dataset_choices(),
    )


def _from_money(like: ProfileView | None) -> str | Redirect:
    start = like.utilities.money if like else None
    classes = request.form.getlist("shown") or (
        [*start.wrong, *sorted(start.build().named_classes)] if start else []
    )
    with showing_refusal():
        classes = _few_enough(classes)
        if request.method == "POST" and "refine" not in request.form:
            return save({"money": typed_money()}, like)
        classes = chosen_classes(classes)
    return render_template(
        "profiles/money.html",
        by="money",
        like=like,
        start=start,
        classes=classes[:MOST_CLASSES],
        datasets=dataset_choices(),
    )


def revised() -> ProfileView | None:
    like = request.args.get("like", type=int)
    return profiles.get_profile(caller(), like) if like else None


def dataset_choices() -> list[tuple[int, str]]:
    latest = datasets.list_datasets(caller(), Listing(per_page=100)).items
    return [(d.id, f"{d.name}, version {d.version}: {d.classes} classes") for d in latest]


def chosen_classes(default: list[str]) -> list[str]:
    """The classes to refine: a dataset's if one was picked, else those typed, one on each line."""
    if dataset_id := request.values.get("classes_of", type=int):
        return _few_enough(datasets.get_dataset(caller(), dataset_id).preview.classes)
    if "classes" in request.values:
        return _few_enough(filter(None, map(str.strip, request.values["classes"].splitlines())))
    return default


def _few_enough(names: Iterable[str]) -> list[str]:
    classes = list(dict.fromkeys(names))
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"A form refines at most {MOST_CLASSES} classes, not {len(classes)}. Type those that "
            "matter most, or send the profile through the API."
        )
    return classes


def save(source: dict[str, object], like: ProfileView | None) -> Redirect:
    """Store the posted profile, in the team of the version or of the dataset that it is for."""
    described = {name: request.form.get(name, "") for name in ("name", "rationale")}
    dataset_id = request.args.get("dataset_id", type=int)
    made_from = like or (datasets.get_dataset(caller(), dataset_id) if dataset_id else None)
    author = caller().in_team(made_from.team_id) if made_from else caller()
    titles = {field.name: field.title for field in spec_fields(ProfileSpec)}
    spec = ProfileSpec.parse(described | source, titles)
    if like and like.answers and spec.utilities and spec.build() == like.utilities.build():
        # Only the words changed, so the utilities still rest on the same costs or answers.
        origin = {"costs": like.answers.costs, "lotteries": lotteries_of(like)}
        spec = ProfileSpec.parse(described | origin)
    with _revising(like) if like and like.name == spec.name else nullcontext():
        profile = profiles.create_profile(author, spec)
    return redirect(url_for("profiles.show", profile_id=profile.id, **experiment_query()))


@blueprint.app_template_global()
def experiment_query() -> dict[str, Any]:
    """The query that leads back to the experiment form from which a profile is being made."""
    return {name: request.args[name] for name in ("dataset_id", "draft") if name in request.args}


@blueprint.app_template_global()
def profile_values(profile: ProfileView) -> Values:
    return {
        "version": f"{profile.version}, by {profile.author}",
        "utilities": str(profile.utilities.build()),
        "its rationale": profile.rationale,
    }


def _revising(like: ProfileView) -> AbstractContextManager[None]:
    """Refuse to supersede a version that the form was not filled in from, until it was shown."""

    def latest() -> Values:
        versions = profiles.list_versions(caller(), like.id)
        return profile_values(next(v for v in versions if v.id == like.id or not v.archived_at))

    return unless_changed(latest, subject=f"profile {like.team_id} {like.name}")


def _starting_values(by: str, like: ProfileView | None) -> UtilitiesSpec | CostsSpec | None:
    if by == "costs":
        return like.answers.costs if like and like.answers else None
    return like.utilities if like else UtilitiesSpec.of(DEFAULT_UTILITIES)


def _field_of(cell: Cell) -> str:
    """A field's name holds its classes, so what was typed survives a change to their list."""
    return json.dumps(cell)


def _typed(by: str, classes: list[str]) -> dict[str, object]:
    typed = {name: text for name, text in request.form.items() if text.strip()}
    names = [*OUTCOMES, "currency"] if by == "costs" else OUTCOMES
    refined = [[*c, typed[_field_of(c)]] for c in all_cells(classes) if _field_of(c) in typed]
    return {name: typed[name] for name in names if name in typed} | {"refined": refined}
