from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from apiflask import APIFlask
from flask import Blueprint
from jinja2 import FileSystemLoader
from werkzeug.routing import IntegerConverter

from demur.accounts.sign_in import cookie_secret
from demur.store.database import Database
from demur_web import bodies, edits, errors, guard, metrics, openapi, repeats, templating

_ROOT = Path(__file__).parent


class _RowId(IntegerConverter):
    """An id in a URL. A longer number would overflow PostgreSQL's integers."""

    regex = r"[0-9]{1,18}"


class _App(APIFlask):
    def log_exception(self, exc_info: object) -> None:
        metrics.log_failure()  # Flask's own line has the path.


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
    app.jinja_loader = FileSystemLoader([_ROOT / "templates", *_ROOT.glob("*/templates")])
    for blueprint in _blueprints():
        app.register_blueprint(blueprint)
    openapi.install(app)
    metrics.install(app)
    bodies.install(app, db.settings)
    guard.install(app, db.settings)
    repeats.install(app)
    edits.install(app)
    errors.install(app)
    templating.install(app)
    return app


def _blueprints() -> list[Blueprint]:
    """Every module's blueprints, found by import so that no list of them is needed."""
    names = (found.name for found in walk_packages([str(_ROOT)], f"{__package__}."))
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    every = (each for module in modules for each in vars(module).values())
    return list(dict.fromkeys(each for each in every if issubclass(type(each), Blueprint)))
