"""Signing in and out, and choosing the team to work in."""

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from demur.services import passwords, sign_in
from demur_web.errors import showing_refusal
from demur_web.guard import auditors_too, caller, database, public
from demur_web.repeats import repeatable
from demur_web.responses import back_to

blueprint = Blueprint("sign_in", __name__)


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def form() -> ResponseReturnValue:
    if request.method == "POST":
        with showing_refusal():
            typed = request.form.get("name", ""), request.form.get("password", "")
            _start_session(passwords.sign_in_by_password(database(), *typed))
            return back_to(request.args.get("next", ""))
    return render_template("sign_in.html")


@blueprint.get("/sign-in/<secret>")
@public
def by_link(secret: str) -> ResponseReturnValue:
    if request.method == "GET":  # A HEAD request, as from a link checker, must not use it up.
        arrival = sign_in.redeem(database(), secret)
        _start_session(arrival.session_key)
        session["by_link"] = True
        if arrival.needs_password:
            return redirect(url_for("account.show"))
    return redirect(url_for("runs.index"))


@blueprint.post("/sign-out")
@repeatable
@auditors_too
def sign_out() -> ResponseReturnValue:
    sign_in.sign_out(caller())
    session.clear()
    return redirect(url_for(".form"))


@blueprint.post("/team")
@repeatable
def switch_team() -> ResponseReturnValue:
    session["team"] = caller().in_team(request.form.get("team", 0, type=int)).team_id
    return redirect(url_for("runs.index"))


def _start_session(key: str) -> None:
    session.clear()
    session["key"] = key
