import structlog
from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.accounts import passwords, sign_on
from demur.errors import ConflictError, DemurError, ForbiddenError
from demur_web.accounts.provider import Errand, Provider
from demur_web.accounts.sessions import came_by_link, start_session
from demur_web.guard import caller, database
from demur_web.marks import auditors_too, public, repeatable, reviewers_too
from demur_web.responses import back_to

blueprint = Blueprint("sign_on", __name__, url_prefix="/sign-on")

log = structlog.get_logger()


@blueprint.app_template_global()
def ways_in() -> dict[str, object]:
    settings = database().settings
    provider = settings.oidc_name if settings.oidc_issuer else None
    return {"provider": provider, "issuer": settings.oidc_issuer, "passwords": settings.passwords}


@blueprint.get("")
@public
def begin() -> ResponseReturnValue:
    """A link leads here, since the content security policy lets no form end at another site."""
    provider, errand = Provider(database().settings), Errand(request.args.get("next", ""))
    try:
        return redirect(provider.begin(errand))
    except DemurError as error:
        return _refused(error, errand)


@blueprint.post("/connect")
@repeatable
@auditors_too
@reviewers_too
def connect() -> ResponseReturnValue:
    """This must be a form, so it answers with a page that goes on to the provider."""
    provider, errand = Provider(database().settings), Errand(connecting=caller().user_id)
    try:
        if not sign_on.may_connect(caller()):
            raise ConflictError("This account cannot be connected, or is connected already.")
        if not came_by_link():
            passwords.confirm_password(caller(), request.form.get("confirm", ""))
        return render_template("sign_on.html", address=provider.begin(errand))
    except DemurError as error:
        return _refused(error, errand)


@blueprint.get("/callback")
@public
def callback() -> ResponseReturnValue:
    provider = Provider(database().settings)
    if (errand := provider.errand()) is None:
        if g.caller:  # Back, a reload or a double click.
            return redirect(url_for("overview.index"))
        lapsed = "That sign-in has lapsed, or was begun in another browser. Sign in again."
        return _refused(ForbiddenError(lapsed), Errand())
    try:
        if errand.connecting is None:
            key = sign_on.sign_on(database(), provider.identity())
        elif g.caller and caller().user_id == errand.connecting:
            key = sign_on.connect(caller(), provider.identity())
            flash(f"Your account is connected. Sign in with {ways_in()['provider']} from now on.")
        else:
            raise ForbiddenError("You had been signed out, so your account was not connected.")
    except DemurError as error:
        return _refused(error, errand)
    start_session(key, by_provider=True)
    return back_to(errand.next)


def _refused(error: DemurError, errand: Errand) -> ResponseReturnValue:
    """Say why on the page where it began, so that no reload sends the provider's code again."""
    log.warning("single sign-on refused", reason=str(error))
    flash(str(error), "warn")
    if errand.connecting:
        return redirect(url_for("account.show"))
    return redirect(url_for("sign_in.form", next=errand.next or None))
