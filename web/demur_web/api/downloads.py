"""Files of datasets, splits, models and searches."""

from demur_web.api.base import api_blueprint
from demur_web.api.lists import file_response
from demur_web.downloads import DOWNLOADS

blueprint = api_blueprint("downloads", __name__)

for _rule, _view in DOWNLOADS.items():
    blueprint.get(_rule)(blueprint.doc(responses=file_response(_rule))(_view))
