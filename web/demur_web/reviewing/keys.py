"""The key that answers with each class."""

from collections.abc import Sequence
from string import ascii_lowercase

FEW_CLASSES = 10
_DIGITS = "1234567890"


def keys_of(classes: Sequence[str]) -> dict[str, str]:
    """Each class's key, or none at all if there are so many classes that they must be typed.

    A class that is a single digit or letter is its own key. The others get digits, or letters where
    a digit could be taken for a class.
    """
    by_key: dict[str, str] = {}
    for name in classes:
        if len(name) == 1 and name.isascii() and name.isalnum():
            by_key.setdefault(name.lower(), name)
    own = {name: key for key, name in by_key.items()}
    if len(classes) > FEW_CLASSES and len(own) < len(classes):
        return {}
    pool = "" if any(name.isdecimal() for name in classes) else _DIGITS
    spare = (key for key in pool + ascii_lowercase if key not in by_key)
    return {name: own.get(name) or next(spare) for name in classes}
