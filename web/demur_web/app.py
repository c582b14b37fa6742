"""The Flask application."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from apiflask import APIFlask
from flask import Blueprint
from werkzeug.routing import IntegerConverter

from demur.services.sign_in import cookie_secret
from demur.store.database import Database
from demur_web import (
    api,
    bodies,
    edits,
    errors,
    guard,
    monitoring,
    openapi,
    pages,
    repeats,
    templating,
)


class _RowId(IntegerConverter):
    """A longer number would overflow PostgreSQL's, and so names nothing."""

    regex = r"[0-9]{1,18}"


class _App(APIFlask):
    def log_exception(self, exc_info: object) -> None:
        monitoring.log_failure()  # Flask's own line has the path.


def create_app(db: Database) -> APIFlask:
    app = _App(
        __name__,
        title="Demur",
        version="1",
        spec_path=f"{guard.API_PREFIX}/openapi.json",
        docs_path=None,
        json_errors=False,
    )
    app.url_map.converters["int"] = _RowId
    app.extensions["demur"] = db
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.secret_key = cookie_secret(db)
    for blueprint in _blueprints(pages):
        app.register_blueprint(blueprint)
    for blueprint in _blueprints(api):
        app.register_blueprint(blueprint, url_prefix=guard.API_PREFIX)
    openapi.install(app)
    monitoring.install(app)
    bodies.install(app, db.settings)
    guard.install(app, db.settings)
    repeats.install(app)
    edits.install(app)
    errors.install(app)
    templating.install(app)
    return app


def _blueprints(package: ModuleType) -> Iterator[Blueprint]:
    for found in iter_modules(package.__path__, f"{package.__name__}."):
        if blueprint := getattr(import_module(found.name), "blueprint", None):
            yield blueprint
