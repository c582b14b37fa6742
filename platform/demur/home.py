"""Where an installation keeps its files. This is apart from the settings, which load slowly."""

import os
from pathlib import Path


def default_home() -> Path:
    # PostgreSQL refuses to run as root, and the user that runs it instead cannot enter /root.
    return Path("/var/lib/demur") if os.geteuid() == 0 else Path.home() / ".demur"
