"""The lottery questions. Every answer is in the address, so the back button takes one back."""

from flask import Blueprint, render_template, request
from werkzeug.wrappers import Response as Redirect

from demur.errors import InputError
from demur.method.elicitation import Outcome, all_cells, outcomes_to_ask
from demur.method.utilities import Cell
from demur.profiles import profiles
from demur.profiles.requests import LotteriesSpec
from demur_web.errors import showing_refusal
from demur_web.guard import caller
from demur_web.profiles.interviews import LETTERS
from demur_web.profiles.pages import chosen_classes, dataset_choices, revised, save

blueprint = Blueprint("elicitation", __name__, url_prefix="/profiles")

_CHOICES = {letter: choice for choice, letter in LETTERS.items()}


@blueprint.route("/interview", methods=["GET", "POST"])
def interview() -> str | Redirect:
    """Show the interview's next step: classes, best and worst outcome, a question, or saving."""
    caller().require_writer()
    like, classes = revised(), []
    with showing_refusal():
        classes = chosen_classes([])
    cells = all_cells(classes)
    context = {"like": like, "classes": classes, "by": "lotteries"}
    if classes and "picked" not in request.args:
        return render_template("profiles/cells.html", cells=cells, **context)

    ticked = dict.fromkeys(request.args.getlist("cell", type=int))
    refined = [cells[position] for position in ticked if 0 <= position < len(cells)]
    asked = outcomes_to_ask(classes, refined)
    if "best" in request.args:
        with showing_refusal():
            lotteries = _lotteries(classes, refined, asked)
            if request.method == "POST":
                with showing_refusal():
                    return save({"lotteries": lotteries}, like)
            state = profiles.next_question(lotteries)
            between = [each for each in asked if each not in (lotteries.best, lotteries.worst)]
            template = "profiles/question.html" if state.question else "profiles/elicited.html"
            return render_template(template, state=state, between=between, **context)
    return render_template(
        "profiles/extremes.html", asked=asked, datasets=dataset_choices(), **context
    )


def _lotteries(classes: list[str], refined: list[Cell], asked: list[Outcome]) -> LotteriesSpec:
    by_position = {str(position): outcome for position, outcome in enumerate(asked)}
    best, worst = (by_position.get(request.args.get(end, "")) for end in ("best", "worst"))
    if best is None or worst is None:
        raise InputError("Choose the best outcome and the worst.")
    choices = [_CHOICES.get(letter, letter) for letter in request.args.get("answers", "")]
    return LotteriesSpec.parse(
        {"classes": classes, "refined": refined, "best": best, "worst": worst, "choices": choices}
    )
