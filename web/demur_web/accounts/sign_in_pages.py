from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from demur.accounts import passwords, sign_in
from demur.errors import ForbiddenError
from demur_web.accounts.sessions import start_session
from demur_web.errors import showing_refusal
from demur_web.guard import caller, database
from demur_web.marks import auditors_too, public, repeatable, reviewers_too
from demur_web.responses import back_to

blueprint = Blueprint("sign_in", __name__)


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def form() -> ResponseReturnValue:
    if request.method == "POST":
        with showing_refusal():
            typed = request.form.get("name", ""), request.form.get("password", "")
            start_session(passwords.sign_in_by_password(database(), *typed))
            return back_to(request.args.get("next", ""))
    return render_template("sign_in.html")


@blueprint.route("/sign-in/<secret>", methods=["GET", "POST"])
@public
def by_link(secret: str) -> ResponseReturnValue:
    """Only the button uses the link up, since mail scanners and previews fetch it first."""
    try:
        if request.method != "POST":
            return render_template("sign_in_link.html", name=sign_in.invitee(database(), secret))
        arrival = sign_in.redeem(database(), secret)
    except ForbiddenError:
        if g.caller and sign_in.is_own_link(caller(), secret):  # Back, or a second tab.
            return redirect(url_for("overview.index"))
        raise
    start_session(arrival.session_key)
    session["link"] = arrival.link_id
    return redirect(url_for("account.show" if arrival.needs_password else "overview.index"))


@blueprint.post("/sign-out")
@repeatable
@auditors_too
@reviewers_too
def sign_out() -> ResponseReturnValue:
    sign_in.sign_out(caller())
    session.clear()
    return redirect(url_for(".form"))


@blueprint.post("/team")
@repeatable
def switch_team() -> ResponseReturnValue:
    session["team"] = caller().in_team(request.form.get("team", 0, type=int)).team_id
    return redirect(url_for("overview.index"))
