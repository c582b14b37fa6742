"""What the OpenAPI description says of every route: how to sign in, and how refusals look."""

from collections.abc import Callable
from functools import wraps
from mimetypes import guess_type
from typing import Any

from apiflask import APIBlueprint, APIFlask
from flask import Response
from pydantic import BaseModel

from demur_web.guard import API_PREFIX
from demur_web.marks import View

_DESCRIPTION = (
    "Send a token, from your account's page or `demur token NAME`, as `Authorization: Bearer "
    "TOKEN`. Someone with several teams picks one with the header `Demur-Team: ID`. An undefined "
    "figure is null."
)
_REFUSAL = {
    "type": "object",
    "properties": {"message": {"type": "string", "description": "The cause, and the remedy."}},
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


class Api(APIBlueprint):
    """One subject's routes. Each is validated and described by the types in its signature.

    A model among the arguments is the query of a GET, and otherwise the JSON body. A model with a
    `file` is an upload, and any other model beside it is the query.
    """

    def __init__(self, subject: str) -> None:
        super().__init__(
            f"api_{subject}", __name__, tag=subject.capitalize(), url_prefix=API_PREFIX
        )

    def route(self, rule: str, status: int = 200, **options: Any) -> Callable[[View], View]:
        register = super().route(rule, **options)

        def add(view: Any) -> Any:
            types = dict(view.__annotations__)
            if (returned := types.pop("return")) is Response:
                view = self.doc(responses=_file_response(rule))(view)
            elif returned is str:
                view = self.output({}, 204)(view)
            elif _is_model(returned):
                view = self.output(returned, status)(_as_json(view, status))
            models = {name: kind for name, kind in types.items() if _is_model(kind)}
            uploads = {name for name, kind in models.items() if "file" in kind.model_fields}
            others = "query" if uploads or options["methods"] == ["GET"] else "json"
            for name, kind in models.items():
                view = self.input(kind, "files" if name in uploads else others, arg_name=name)(view)
            return register(view)

        return add


def _as_json(view: Callable[..., BaseModel], status: int) -> Callable[..., Response]:
    """Have pydantic write the text at once, where Flask would go by way of a dictionary."""

    @wraps(view)
    def answering(**arguments: object) -> Response:
        text = view(**arguments).model_dump_json(by_alias=True)
        return Response(f"{text}\n", status, content_type="application/json")

    return answering


def _file_response(name: str) -> Any:
    kind = guess_type(name)[0] if name.endswith((".csv", ".json")) else "application/octet-stream"
    return {200: {"description": "The file.", "content": {kind: {}}}}


def _is_model(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)
