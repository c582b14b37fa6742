"""A lottery interview as the query of an address, and a stored profile's interview again."""

from demur.method.elicitation import Choice, all_cells, outcomes_to_ask
from demur.profiles.profiles import ProfileView
from demur.profiles.requests import LotteriesSpec

LETTERS: dict[Choice, str] = {"sure": "s", "lottery": "l", "same": "e"}


def lotteries_of(profile: ProfileView) -> LotteriesSpec | None:
    """The spec that repeats a profile's interview, if it came from one."""
    if not (questions := profile.answers.questions if profile.answers else []):
        return None
    best, worst = questions[0].prize, questions[0].otherwise
    asked = dict.fromkeys([*(question.sure for question in questions), best, worst])
    refined = [outcome for outcome in asked if not isinstance(outcome, str)]
    classes = list(dict.fromkeys(name for cell in refined for name in cell[1:]))
    if set(outcomes_to_ask(classes, refined)) != set(asked):
        classes.append("any other class")  # No refined outcome names it, so its name is not kept.
    choices = [question.choice for question in questions]
    return LotteriesSpec.parse(
        {"classes": classes, "refined": refined, "best": best, "worst": worst, "choices": choices}
    )


def query_of(profile: ProfileView | None) -> dict[str, object]:
    """The query that opens the interview's page at the end of this profile's answers."""
    if not (lotteries := profile and lotteries_of(profile)):
        return {}
    cells, asked = (
        all_cells(lotteries.classes),
        outcomes_to_ask(lotteries.classes, lotteries.refined),
    )
    return {
        "classes": "\n".join(lotteries.classes),
        "picked": "true",
        "cell": [cells.index(cell) for cell in lotteries.refined],
        "best": asked.index(lotteries.best),
        "worst": asked.index(lotteries.worst),
        "answers": "".join(LETTERS[choice] for choice in lotteries.choices),
    }
