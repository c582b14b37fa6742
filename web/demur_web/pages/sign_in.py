"""Signing in and out."""

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from demur.services import sign_in
from demur_web.guard import auditors_too, caller, database, public

blueprint = Blueprint("sign_in", __name__)


@blueprint.get("/sign-in")
@public
def form() -> ResponseReturnValue:
    return render_template("sign_in.html")


@blueprint.get("/sign-in/<secret>")
@public
def by_link(secret: str) -> ResponseReturnValue:
    if request.method == "GET":  # A HEAD request, as from a link checker, must not use it up.
        key = sign_in.redeem_link(database(), secret)
        session.clear()
        session["key"] = key
    return redirect("/")


@blueprint.post("/sign-out")
@auditors_too
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for(".form"))


@blueprint.post("/team")
def switch_team() -> ResponseReturnValue:
    session["team"] = caller().in_team(request.form.get("team", 0, type=int)).team_id
    return redirect("/")
