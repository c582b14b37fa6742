"""Why an attempt failed. Errors and answers may quote an address, so only their kind is told."""

import smtplib
import socket
import ssl
from collections.abc import Iterator
from typing import NamedTuple


class Failure(NamedTuple):
    reason: str
    refused: bool = False
    """Whether the fault may lie with this message, so that the receiver might take another."""


TIMED_OUT = Failure("The receiver did not answer in time.")

_SIGN_IN_REFUSED = 401
_UNAVAILABLE = (408, 429, 502, 503, 504)
_BY_ERROR: dict[type[BaseException], Failure] = {
    ConnectionRefusedError: Failure("The connection was refused."),
    TimeoutError: TIMED_OUT,
    socket.gaierror: Failure("The host's name was not found."),
    ssl.SSLCertVerificationError: Failure("The receiver's certificate is not trusted."),
    ssl.SSLError: Failure("No encrypted connection could be agreed."),
    smtplib.SMTPAuthenticationError: Failure("The mail server refused the sign-in."),
    smtplib.SMTPNotSupportedError: Failure("The mail server lacks encryption or sign-in."),
    smtplib.SMTPRecipientsRefused: Failure("The mail server refused the recipient."),
    smtplib.SMTPSenderRefused: Failure("The mail server refused the sender.", refused=True),
    smtplib.SMTPServerDisconnected: Failure("The mail server hung up.", refused=True),
    ConnectionError: Failure("The receiver hung up.", refused=True),
}


def from_status(status: int) -> Failure:
    if status == _SIGN_IN_REFUSED:
        return Failure(f"The receiver refused the sign-in, with status {status}.")
    if 300 <= status < 400:
        return Failure(f"The receiver redirects, with status {status}. Give its final address.")
    return Failure(f"The receiver answered with status {status}.", status not in _UNAVAILABLE)


def from_error(error: BaseException) -> Failure:
    causes = list(_causes(error))
    for kind, failure in _BY_ERROR.items():
        if any(isinstance(cause, kind) for cause in causes):
            return failure
    if isinstance(error, smtplib.SMTPResponseException):
        about_message = isinstance(error, smtplib.SMTPDataError)
        return Failure(f"The mail server answered with code {error.smtp_code:d}.", about_message)
    if any(isinstance(cause, OSError) and cause.errno for cause in causes):
        return Failure("The receiver could not be reached.")
    return Failure(f"Sending failed with {type(error).__name__}.", refused=True)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
