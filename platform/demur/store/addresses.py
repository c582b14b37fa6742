"""PostgreSQL's connection strings. libpq reads them, so whatever it takes is taken unchanged."""

import re
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from demur.errors import InputError

_DRIVER = re.compile(r"^postgres(ql)?\+\w+:")
_ONE_HOST = re.compile(r"[\w.-]+")


def parameters_of(address: str) -> dict[str, str]:
    try:
        found = {
            k: str(v) for k, v in conninfo_to_dict(_DRIVER.sub("postgresql:", address)).items()
        }
    except psycopg.ProgrammingError:  # Its message may quote the password.
        found = None
    # A password with a bare / or @ ends up in the port or the host, which errors would then show.
    if (
        found is None
        or not re.fullmatch(r"[\d,]*", found.get("port", ""))
        or re.match(r"[^/@]+@", found.get("host", ""))
    ):
        raise InputError(
            "PostgreSQL does not understand DEMUR_DATABASE_URL. It must look like "
            "postgresql://USER:PASSWORD@HOST/DB, with %2F for a / in the password, %40 for an @, "
            "and only libpq's options after a ?."
        )
    return found


def as_url(parameters: dict[str, str]) -> str:
    """A URL that libpq and SQLAlchemy read alike. It ends in the database's name, if it has one."""
    rest = dict(parameters)
    user, password = (quote(rest.pop(name, ""), safe="") for name in ("user", "password"))
    place = f"{user}:{password}@" if password else f"{user}@" if user else ""
    if _ONE_HOST.fullmatch(rest.get("host", "")) and "," not in rest.get("port", ""):
        place += ":".join(filter(None, (rest.pop("host"), rest.pop("port", ""))))
    name = rest.pop("dbname", "")
    if not rest and quote(name, safe="") == name:
        return f"postgresql://{place}/{name}"
    query = urlencode(rest | ({"dbname": name} if name else {}), quote_via=quote, safe=",")
    return f"postgresql://{place}/?{query}"
