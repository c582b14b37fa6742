from functools import cached_property

from pydantic import computed_field
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import get_row, list_rows, refuse_twin, versions
from demur.catalogue.requests import Listing
from demur.method.elicitation import Question, refined_warnings
from demur.method.money import CostScale, Money, scale_of
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.profiles.requests import CostsSpec, LotteriesSpec, ProfileSpec, UtilitiesSpec
from demur.profiles.tables import ProfileRow
from demur.store.audit import create
from demur.store.rows import Json
from demur.store.views import CataloguedView, Page, View


class ProfileAnswers(View):
    """What the author gave, when the utilities were worked out from it."""

    costs: CostsSpec | None = None
    questions: list[Question]
    """The lottery questions as they were asked, each with its choice."""


class InterviewView(View):
    """Either the next `question`, or the `utilities` and what is odd about them."""

    answered: list[Question]
    question: Question | None
    utilities: UtilitiesSpec | None
    warnings: list[str]


class ProfileView(CataloguedView):
    version: int
    utilities: UtilitiesSpec
    rationale: str
    answers: ProfileAnswers | None
    money_per_unit: float | None
    currency: str | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """What is inconsistent or unusual, though allowed."""
        return _warnings(self.utilities.build(), self.answers.questions if self.answers else [])

    @property
    def title(self) -> str:
        return self.name if self.version == 1 else f"{self.name} v{self.version}"

    @cached_property
    def scale(self) -> CostScale | None:
        """What its utilities stand for in money, if they came from costs."""
        costs = self.answers.costs if self.answers else None
        return costs.scale if costs else scale_of(self.utilities.build())

    def in_money(self, gain: float | None) -> float | None:
        """A gain per case as money per 1,000 cases, if the utilities came from costs."""
        return None if gain is None or not self.scale else gain * self.scale.spread * 1000

    def cost_per_case(self, utility: float | None) -> float | None:
        return None if utility is None or not self.scale else self.scale.cost(utility)


def create_profile(caller: Caller, spec: ProfileSpec) -> ProfileView:
    with caller.writing() as session:
        return ProfileView.model_validate(add_profile(session, caller, spec))


def add_profile(
    session: Session, caller: Caller, spec: ProfileSpec, *, reuse: bool = False
) -> ProfileRow:
    """With `reuse`, a version of the name with the same utilities is returned if there is one."""
    team_id, utilities = caller.require_team(), spec.build().to_dict()
    earlier = versions(session, ProfileRow, team_id, spec.name)
    if not earlier:
        refuse_twin(session, ProfileRow, team_id, spec.name)
    for row in earlier:
        if reuse and row.utilities == utilities and row.archived_at is None:
            return row
    scale = spec.costs.scale if spec.costs else scale_of(spec.build())
    row = ProfileRow(
        team_id=team_id,
        author_id=caller.user_id,
        name=spec.name,
        version=len(earlier) + 1,
        utilities=utilities,
        rationale=spec.rationale,
        answers=_answers(spec),
        money_per_unit=scale.spread if scale else None,
        currency=scale.currency if scale else None,
    )
    create(session, caller, row, name=row.name, version=row.version)
    return row


def stored_utilities(stored: Json) -> Utilities:
    return UtilitiesSpec.model_validate(stored).build()


def typed_profile(utilities: Utilities) -> ProfileSpec:
    """A profile for utilities that were given without a name."""
    if utilities == DEFAULT_UTILITIES:
        name, rationale = "Cautious", "The utilities of Pittarelli's glass and yeast studies."
    else:
        name = utilities.in_words() if isinstance(utilities, Money) else str(utilities)
        name, rationale = name[:200], "Typed when an experiment was submitted."
    return ProfileSpec(name=name, utilities=UtilitiesSpec.of(utilities), rationale=rationale)


def get_profile(caller: Caller, profile_id: int) -> ProfileView:
    return get_row(caller, ProfileRow, ProfileView, profile_id)


def list_profiles(caller: Caller, listing: Listing) -> Page[ProfileView]:
    return list_rows(caller, ProfileRow, ProfileView, listing)


def list_versions(caller: Caller, profile_id: int) -> list[ProfileView]:
    with caller.reading() as session:
        row = caller.get(session, ProfileRow, profile_id)
        query = select(ProfileRow).filter_by(team_id=row.team_id, name=row.name)
        rows = session.scalars(query.order_by(ProfileRow.version.desc()))
        return [ProfileView.model_validate(each) for each in rows]


def next_question(lotteries: LotteriesSpec) -> InterviewView:
    """Where an interview stands. Nothing is stored until its answers become a profile."""
    state = lotteries.interview()
    return InterviewView(
        answered=state.answered,
        question=state.question,
        utilities=UtilitiesSpec.of(state.utilities) if state.utilities else None,
        warnings=_warnings(state.utilities, state.answered) if state.utilities else [],
    )


def _answers(spec: ProfileSpec) -> Json | None:
    if spec.utilities or spec.money:
        return None
    questions = spec.lotteries.interview().answered if spec.lotteries else []
    answers = ProfileAnswers(costs=spec.costs, questions=questions)
    return answers.model_dump(mode="json")


def _warnings(utilities: Utilities, questions: list[Question]) -> list[str]:
    doubts = filter(None, (question.doubt() for question in questions))
    return [*doubts, *utilities.warnings(), *refined_warnings(utilities)]
