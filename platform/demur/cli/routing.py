"""Calling a service on this host, or its route of the API on a server, for the same result."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import cache
from string import Formatter
from types import NoneType
from typing import Any, Concatenate, ParamSpec, TypeVar, get_args, get_type_hints
from urllib.parse import quote

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from demur.accounts.caller import Caller
from demur.errors import NotFoundError, UnavailableError
from demur.remote import Remote

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

AnyCaller = Caller | Remote

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def routed(
    service: Callable[Concatenate[Caller, Arguments], Result], route: str, *, take: str = ""
) -> Callable[Concatenate[AnyCaller, Arguments], Result]:
    """A service that a remote caller reaches by a route, such as "GET /runs/{run_id}".

    Braces name the service's parameters. Its other arguments, and the fields of its spec, are the
    query of a GET or DELETE, and otherwise the JSON body. The reply, or its field `take`, is read
    as the type that the service returns. If that may be None, so is status 404.
    """
    method, path = route.split()
    signature, kind = inspect.signature(service), get_type_hints(service)["return"]
    in_path = {name for _, name, _, _ in Formatter().parse(path) if name}
    if unknown := in_path - signature.parameters.keys():
        raise TypeError(f"The service of {route} has no parameter {unknown.pop()}.")

    def request(server: Remote, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        _, *given = signature.bind(server, *args, **kwargs).arguments.items()
        address = path.format_map({name: segment(v) for name, v in given if name in in_path})
        sent: dict[str, Any] = {}
        for name, value in given:
            if name not in in_path:
                sent |= plain(value if isinstance(value, BaseModel) else {name: value})
        try:
            if method in ("GET", "DELETE"):
                reply = server.request(method, address, params=as_query(sent))
            else:
                reply = server.request(method, address, json=sent)
        except NotFoundError:
            if NoneType not in get_args(kind):
                raise
            return None
        return None if kind is NoneType else read_as(kind, reply.get(take) if take else reply)

    return either(service, request)


def either(
    service: Callable[Concatenate[Caller, Arguments], Result],
    request: Callable[Concatenate[Remote, Arguments], Result],
) -> Callable[Concatenate[AnyCaller, Arguments], Result]:
    """A service with a twin for remote callers, where it takes more than one plain request."""

    def call(caller: AnyCaller, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if isinstance(caller, Remote):
            return request(caller, *args, **kwargs)
        return service(caller, *args, **kwargs)

    return call


def read_as(kind: type[Result], reply: object) -> Result:
    """A reply as the view that the service gave. Fields of a later version are left out."""
    try:
        found: Result = _adapter(kind).validate_json(json.dumps(reply), extra="ignore")
    except ValidationError as error:
        where = ".".join(map(str, (error.title, *error.errors()[0]["loc"])))
        raise UnavailableError(
            f"The server's answer is not as expected, at {where}. Check DEMUR_URL, and use the "
            "same version of Demur as the server."
        ) from error
    return found


def plain(value: object) -> Any:
    """A value as JSON. A spec keeps only the fields that were given, as the service would see."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else to_jsonable_python(value)


def as_query(values: Mapping[str, object]) -> dict[str, object] | None:
    return {name: value for name, value in values.items() if value is not None} or None


def segment(value: object) -> str:
    """A name or an id as one part of a path. No text can lead to another route."""
    if (text := str(value).strip()) in ("", ".", "..") or "/" in text:
        raise NotFoundError(f"There is nothing named {value!r}.")
    return quote(text, safe="", errors="replace")
