"""The errors that Demur shows to people. Each message names the cause and the remedy."""


class DemurError(Exception):
    """A refusal: shown as its message alone, never with a traceback."""


class InputError(DemurError, ValueError):
    """A file, a value or a request that Demur cannot use."""


class LimitError(InputError):
    """Input past one of the configured limits."""


class TooManyAttemptsError(LimitError):
    """Too many failed sign-ins in a short time."""


class NotFoundError(DemurError):
    """The thing does not exist, or belongs to a team that the caller is not in."""


class ForbiddenError(DemurError):
    """The caller's role does not allow this."""


class UnknownCallerError(ForbiddenError):
    def __init__(self) -> None:
        super().__init__(
            "Send a valid API token, as `Authorization: Bearer TOKEN`. A token that has expired or "
            "was revoked is not valid."
        )


class ConflictError(DemurError):
    """The request contradicts what is already stored."""


class UnavailableError(DemurError):
    """Something that Demur needs is missing, unreachable or of the wrong version."""


class LimitsWarning(UserWarning):
    """A gate was fitted, but cannot keep to all of its limits."""
