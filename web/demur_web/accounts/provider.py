"""The exchange with the OpenID Connect provider. Authlib sees to state, nonce, PKCE and token."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from flask import request, session, url_for
from joserfc.errors import JoseError
from requests import RequestException

from demur.accounts.sign_on import Identity
from demur.errors import DemurError, ForbiddenError, NotFoundError, UnavailableError
from demur.settings import Settings

_NAME = "oidc"
_TIMEOUT_SECONDS = 5
_LEEWAY_SECONDS = 60
_LONGEST_PATH = 400  # The cookie holds one for each of several tabs.
_SUBJECT = re.compile(r"[ -~]{1,255}")
_ERROR_CODE = re.compile(r"[a-z_]{1,50}")
_REASONS = {
    "access_denied": "you or the provider declined it",
    "bad_signature": "the provider's token is not signed by any of its published keys",
    "expired_token": "the provider's token has expired, or a clock is wrong",
    "invalid_client": "the provider does not accept Demur's client id or secret",
    "invalid_grant": "the provider's code has been used, or has expired",
    "invalid_key_id": "the provider's token is not signed by any of its published keys",
    "mismatching_issuer": "the provider names another issuer than DEMUR_OIDC_ISSUER",
}

log = structlog.get_logger()


class Errand(NamedTuple):
    """What a tab went to the provider for."""

    next: str = ""
    connecting: int | None = None
    """The user whose account is to be connected, if this is more than a sign-in."""


class Provider:
    """Make one for each request, so that it reads the provider's present addresses and keys."""

    def __init__(self, settings: Settings) -> None:
        if settings.oidc_issuer is None:
            raise NotFoundError("Single sign-on is not set up here.")
        self._settings, self._issuer = settings, settings.oidc_issuer
        secret = settings.oidc_client_secret
        self._client = FlaskOAuth2App(
            FlaskIntegration(_NAME),
            _NAME,
            client_id=settings.oidc_client_id,
            client_secret=secret.get_secret_value() if secret else None,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.split()])),
                "code_challenge_method": "S256",
                "default_timeout": _TIMEOUT_SECONDS,
            },
        )

    def begin(self, errand: Errand) -> str:
        """The address to send the browser to."""
        callback = url_for("sign_on.callback", _external=True)
        with _explained():
            begun = self._client.create_authorization_url(callback)
        kept = errand if len(errand.next) <= _LONGEST_PATH else errand._replace(next="")
        self._client.save_authorize_data(redirect_uri=callback, errand=list(kept), **begun)
        return str(begun["url"])

    def errand(self) -> Errand | None:
        """What the request answers; None unless this browser began it, and has not finished it."""
        kept = self._client.framework.get_state_data(session, request.args.get("state"))
        return Errand(*kept["errand"]) if kept else None

    def identity(self) -> Identity:
        """Trade the request's code for the provider's word on who this is."""
        with _explained():
            metadata = self._client.load_server_metadata()
            methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
            if self._client.client_secret and "client_secret_basic" not in methods:
                self._client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
            token = self._client.authorize_access_token(leeway=_LEEWAY_SECONDS)
            if "id_token" not in token or not _SUBJECT.fullmatch(token["userinfo"]["sub"]):
                raise ForbiddenError("Single sign-on failed: the provider did not say who you are.")
            claims = token["userinfo"]
            mail, groups = claims, _groups(claims, self._settings.oidc_groups_claim)
            has_mail = {"email", "email_verified"} <= claims.keys()
            if (groups is None or not has_mail) and "userinfo_endpoint" in metadata:
                more = self._client.userinfo(token=token)
                if not has_mail and "email" in more and claims.get("email_verified") is not False:
                    mail = more
                if groups is None:
                    groups = _groups(more, self._settings.oidc_groups_claim)
        return Identity(self._issuer, claims["sub"], self._mail(mail), groups)

    def _mail(self, claims: Mapping[str, Any]) -> str:
        if not isinstance(mail := claims.get("email"), str) or not mail:
            raise ForbiddenError("The provider gave no mail address for you, and Demur needs one.")
        if claims.get("email_verified", self._settings.oidc_trust_mail) not in (True, "true"):
            raise ForbiddenError(
                "The provider has not verified your mail address. Verify it there, and try again."
            )
        return mail


def _groups(claims: Mapping[str, Any], name: str) -> frozenset[str] | None:
    """The claim of this name, in which dots may lead into nested objects."""
    found: object = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if found is None:
        return None
    listed = found if isinstance(found, list) else [found]
    return frozenset(group for group in listed if isinstance(group, str))


@contextmanager
def _explained() -> Iterator[None]:
    """Turn a failure into a refusal. What the provider wrote may quote a secret, so is left out."""
    try:
        yield
    except DemurError:
        raise
    except AuthlibBaseError as error:
        raise ForbiddenError(f"Single sign-on failed: {_reason(error)}.") from None
    except RequestException as error:
        status = getattr(error.response, "status_code", None)
        log.warning("the provider did not answer", error=type(error).__name__, status=status)
        if status == 404:
            raise UnavailableError(
                "The provider has no such page. Ask an administrator to check DEMUR_OIDC_ISSUER."
            ) from None
        raise UnavailableError(
            "The provider of single sign-on did not answer properly. Try again later."
        ) from None
    except (JoseError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        log.warning("the provider's answer is malformed", error=type(error).__name__)
        raise ForbiddenError("Single sign-on failed: the provider's answer is malformed.") from None


def _reason(error: AuthlibBaseError) -> str:
    code = str(error.error)
    if code in _REASONS:
        return _REASONS[code]
    if isinstance(error.__cause__, JoseError):
        return f"the provider's token is not valid for Demur ({error.description or code})"
    return f"the provider answered {code if _ERROR_CODE.fullmatch(code) else 'with an error'}"
