"""The API's reference: Swagger UI, served from an installed package."""

from importlib import resources

from flask import Blueprint, Response, render_template, send_from_directory

from demur_web.guard import public

blueprint = Blueprint("api_docs", __name__, url_prefix="/api/docs")


@blueprint.get("")
@public
def index() -> str:
    return render_template("api_docs.html")


@blueprint.get("/swagger-ui<any('.css', '-bundle.js'):ending>")
@public
def asset(ending: str) -> Response:
    folder = resources.files("flask_swagger_ui") / "dist"
    return send_from_directory(str(folder), f"swagger-ui{ending}", max_age=24 * 3600)
