"""PostgreSQL's programs: finding or installing them, and running them as a user they accept."""

import asyncio
import os
import pwd
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from demur.errors import UnavailableError
from demur.settings import Settings

MAJOR_VERSION = 17


def find_programs(settings: Settings) -> Path:
    """The folder that holds `pg_ctl` and its peers. The first call installs them if need be."""
    if settings.pg_bin is not None:
        if not (settings.pg_bin / "pg_ctl").exists():
            raise UnavailableError(f"DEMUR_PG_BIN is {settings.pg_bin}, which holds no pg_ctl.")
        return settings.pg_bin.absolute()
    prefix = settings.home / f"postgresql-{MAJOR_VERSION}"
    with FileLock(settings.home / "install.lock"):
        if not (prefix / "installed").exists():
            _install(prefix)
            (prefix / "installed").touch()
    return prefix / "bin"


def find_client(settings: Settings, name: str) -> Path:
    """A client program, such as `pg_dump`, which may be installed without the server's."""
    if settings.pg_bin is None:
        return find_programs(settings) / name
    if not (settings.pg_bin / name).exists():
        raise UnavailableError(f"DEMUR_PG_BIN is {settings.pg_bin}, which holds no {name}.")
    return settings.pg_bin.absolute() / name


def _install(prefix: Path) -> None:
    import rattler  # Needed once in the life of a home.

    async def solve_and_install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {MAJOR_VERSION}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, target_prefix=prefix, show_progress=False)

    print(f"Installing PostgreSQL {MAJOR_VERSION} into {prefix}", file=sys.stderr)
    umask = os.umask(0o022)  # The server's user, who may be another, must be able to run them.
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class.
        raise UnavailableError(
            f"PostgreSQL could not be installed from conda-forge ({error}). Set DEMUR_PG_BIN to "
            "the folder of an installed PostgreSQL's programs, or DEMUR_DATABASE_URL to a "
            "running server."
        ) from error
    finally:
        os.umask(umask)


def server_user() -> pwd.struct_passwd | None:
    """The user that runs the server in place of root, whom PostgreSQL refuses."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def run_as_server(*command: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    """Run a program as the server's user, out of reach of the terminal's Ctrl-C."""
    user = server_user()
    return subprocess.run(
        command,
        input=text,
        capture_output=True,
        text=True,
        cwd="/",
        env={"PATH": os.defpath, "LC_ALL": "C"},
        start_new_session=True,
        user=user.pw_uid if user else None,
        group=user.pw_gid if user else None,
        extra_groups=[] if user else None,
        check=False,
    )
