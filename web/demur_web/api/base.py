"""What the API's routes share."""

from apiflask import APIBlueprint


def api_blueprint(subject: str, module: str) -> APIBlueprint:
    """The routes of one subject, under one tag of the OpenAPI description."""
    return APIBlueprint(f"api_{subject}", module, tag=subject.replace("_", " ").capitalize())
