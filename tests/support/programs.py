"""The programs that some tests need: fetched where possible, and never missed in silence."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
import rattler
from filelock import FileLock

UNPACKED = Path(tempfile.gettempdir()) / f"demur-test-packages-{os.getuid()}"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail if any test is skipped.")


def pytest_sessionfinish(session):
    if session.config.getoption("no_skips") and _skipped(session.config) and not session.exitstatus:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure(config):
    """This comes after pytest's summary, so it is the last line."""
    if skipped := _skipped(config):
        reasons = dict.fromkeys(each.longrepr[2].removeprefix("Skipped: ") for each in skipped)
        print(f"SKIPPED {len(skipped)} of the tests. {' '.join(reasons)}")


def program(name, package=None):
    """The path of a program from a Debian package. Without it, the calling test is skipped.

    A missing package is unpacked rather than installed, which would start its service.
    """
    found = _find(name) or _unpack(name, package or name)
    if found is None:
        pytest.skip(f"The tests with {name} need it on the PATH.")
    return found


def chromium(playwright):
    """The system's Chromium, installed by apt if need be; failing that, Playwright's own."""
    own = Path(playwright.chromium.executable_path)
    found = _find("chromium") or _find("google-chrome") or _install_chromium(own)
    if found is None:
        pytest.skip("The browser tests need chromium on the PATH.")
    return found


def python(version):
    """An interpreter such as "3.13": this one, or else conda-forge's."""
    is_this = sys.version.startswith(f"{version}.")
    return sys.executable if is_this else from_conda_forge("python", version) / "python"


def new_environment(folder, *requirements, interpreter=sys.executable, **options):
    """A virtual environment that holds these and nothing else."""
    environment = folder / "environment"
    uv("venv", "--python", interpreter, environment, **options)
    uv("pip", "install", "--python", environment, *requirements, **options)
    return environment


def uv(*arguments, **options):
    program = options.get("env", os.environ)["UV"]
    subprocess.run([program, "--quiet", *map(str, arguments)], check=True, **options)


def from_conda_forge(package, version):
    """The folder of a package's programs."""
    prefix = UNPACKED / f"{package}-{version}"

    async def install():
        system = rattler.VirtualPackage.detect()
        wanted = await rattler.solve(
            ["conda-forge"], [f"{package} {version}.*"], virtual_packages=system
        )
        await rattler.install(wanted, target_prefix=prefix, show_progress=False)

    with FileLock(UNPACKED.with_suffix(f".{package}.lock")):
        if not (prefix / "installed").exists():
            asyncio.run(install())
            (prefix / "installed").touch()
    return prefix / "bin"


def _skipped(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    is_worker = hasattr(config, "workerinput")
    return reporter.stats.get("skipped", []) if reporter and not is_worker else []


def _find(name):
    folders = [os.environ["PATH"], "/usr/sbin", UNPACKED / "usr/bin", UNPACKED / "usr/sbin"]
    with _one_process():  # Another may be half way through installing it.
        return shutil.which(name, path=os.pathsep.join(map(str, folders)))


@cache
def _unpack(name, package):
    with _one_process(), tempfile.TemporaryDirectory() as folder:
        if _apt("download", package, cwd=folder):
            _succeeds("dpkg", "--extract", *Path(folder).glob("*.deb"), UNPACKED)
    return _find(name)


@cache
def _install_chromium(own):
    with _one_process():
        if own.exists():
            return str(own)
        if not (os.geteuid() == 0 and _apt("install", "--no-install-recommends", "chromium")):
            _succeeds(sys.executable, "-m", "playwright", "install", "--no-shell", "chromium")
    return _find("chromium") or (str(own) if own.exists() else None)


def _apt(*arguments, cwd=None):
    command = "apt-get", "--yes", *arguments
    return _succeeds(*command, cwd=cwd) or (
        _succeeds("apt-get", "update") and _succeeds(*command, cwd=cwd)
    )


def _succeeds(*command, cwd=None):
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    try:
        done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, timeout=200)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def _one_process():
    return FileLock(UNPACKED.with_suffix(".lock"))
