"""What the OpenAPI description says of every route: how to sign in, and how refusals look."""

from typing import Any

from apiflask import APIFlask

_DESCRIPTION = (
    "Send a token, from your account's page or `demur token NAME`, as `Authorization: Bearer "
    "TOKEN`. Someone with several teams picks one with the header `Demur-Team: ID`. An undefined "
    "figure is null."
)
_REFUSAL = {
    "type": "object",
    "properties": {"message": {"type": "string", "description": "The cause, and the way out."}},
    "required": ["message"],
}
_REFUSALS = {
    "4XX": "Refused: 401 no valid token, 403 not for this role, 404 not found, 409 contradicts "
    "what is stored, 413 or 422 bad input.",
    "503": "The database is unavailable. Try again.",
}


def install(app: APIFlask) -> None:
    app.config.update(
        OPENAPI_VERSION="3.1.0",
        DESCRIPTION=_DESCRIPTION,
        SECURITY_SCHEMES={"token": {"type": "http", "scheme": "bearer"}},
        AUTO_SERVERS=False,
        AUTO_404_RESPONSE=False,
        AUTO_VALIDATION_ERROR_RESPONSE=False,
    )
    app.spec_processor(_complete)  # type: ignore[arg-type]  # Text is for YAML, not used here.


def _complete(description: dict[str, Any]) -> dict[str, Any]:
    description["security"] = [{"token": []}]
    description["components"]["schemas"]["Refusal"] = _REFUSAL
    body = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
    for operations in description["paths"].values():
        for operation in operations.values():
            for status, text in _REFUSALS.items():
                operation["responses"][status] = {"description": text, "content": body}
    return description
