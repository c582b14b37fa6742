"""The files that pages link to."""

from flask import Blueprint

from demur_web.downloads import DOWNLOADS

blueprint = Blueprint("downloads", __name__)

for _rule, _view in DOWNLOADS.items():
    blueprint.get(_rule)(_view)
