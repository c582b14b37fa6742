from flask import Blueprint, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from demur.accounts import passwords, people, sign_on, tokens
from demur.accounts.requests import NewPassword, TokenSpec
from demur.accounts.tokens import NewToken
from demur.catalogue.requests import Listing
from demur.errors import InputError
from demur.serving.deployments import DeploymentItem, list_deployments
from demur_web.accounts.sessions import came_by_link
from demur_web.errors import showing_refusal
from demur_web.forms import from_form
from demur_web.guard import caller
from demur_web.marks import auditors_too, public, reviewers_too

blueprint = Blueprint("account", __name__, url_prefix="/account")


@blueprint.get("")
@reviewers_too
def show(new_token: NewToken | None = None) -> str:
    return render_template(
        "people/account.html",
        has_password=passwords.has_password(caller()),
        person=people.get_person(caller(), caller().user_id),
        may_connect=sign_on.may_connect(caller()),
        by_link=came_by_link(),
        tokens=tokens.list_tokens(caller(), caller().user_id),
        new_token=new_token,
        deployments=_deployments(),
    )


@blueprint.post("/password")
@public
def set_password() -> ResponseReturnValue:
    # Checked here, after repeats are answered: a double click's first half ends the session.
    if g.caller is None:
        return redirect(url_for("sign_in.form"))
    with showing_refusal():
        new = from_form(NewPassword)
        if new.password != request.form.get("again"):
            raise InputError("The two new passwords differ.")
        current = None if came_by_link() else request.form.get("current", "")
        session["key"] = passwords.set_password(caller(), new, current)
        session.pop("link", None)
        flash(f"Your password is set. Sign in as {caller().name} from now on.")
        return redirect(url_for("overview.index"))
    return show()


@blueprint.post("/tokens")
@auditors_too
@reviewers_too
def create_token() -> str:
    with showing_refusal():
        return show(tokens.issue_token(caller(), from_form(TokenSpec)))
    return show()


@blueprint.post("/tokens/<int:token_id>/revoke")
@auditors_too
@reviewers_too
def revoke_token(token_id: int) -> ResponseReturnValue:
    token = tokens.revoke_token(caller(), token_id)
    flash(f"The token {token.name} is revoked.")
    own = token.user_id == caller().user_id
    return redirect(url_for(".show") if own else url_for("people.show", user_id=token.user_id))


def _deployments() -> list[DeploymentItem]:
    """Those that the caller can limit a token to."""
    listing = Listing(sort="name", per_page=1000)
    return list_deployments(caller(), listing).items if caller().can_write else []
