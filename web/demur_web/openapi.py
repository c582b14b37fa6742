"""What the OpenAPI description says of every route: how to sign in, and how refusals look."""

from mimetypes import guess_type
from typing import Any

from apiflask import APIBlueprint, APIFlask

from demur_web.guard import API_PREFIX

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


def api_blueprint(subject: str, module: str) -> APIBlueprint:
    """The routes of one subject, under one tag of the OpenAPI description."""
    tag = subject.replace("_", " ").capitalize()
    return APIBlueprint(f"api_{subject}", module, tag=tag, url_prefix=API_PREFIX)


def file_response(name: str) -> Any:
    """The OpenAPI description of a file with this name."""
    kind = guess_type(name)[0] if name.endswith((".csv", ".json")) else "application/octet-stream"
    return {200: {"description": "The file.", "content": {kind: {}}}}
