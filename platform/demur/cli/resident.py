"""A process beside `demur up` that has imported what `demur run` needs, which takes seconds.

A later `demur run` hands it its arguments, folder, environment and terminal through a socket that
only the same user can open. A fork of the resident then carries out the command as usual.
"""

import json
import os
import signal
import socket
import sys
import traceback
from contextlib import chdir, suppress
from pathlib import Path
from socketserver import ForkingMixIn, StreamRequestHandler, UnixStreamServer
from threading import Thread

from demur.home import default_home
from demur.processes import on_stop_signals, quick_imports, stop_with_supervisor

SOCKET = "commands.socket"
_STREAMS = (0, 1, 2)
_INSTALLATION = [sys.prefix, __file__]


def run_in_resident(arguments: list[str]) -> int | None:
    """The command's exit status, or None if it has to be run in this process."""
    # The user's own model belongs in their own process, as do the files that only it has open.
    if any(each.startswith("--model") or "/dev/" in each or "/proc/" in each for each in arguments):
        return None
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as replies:
        try:
            sent = [_INSTALLATION, arguments, str(Path.cwd()), dict(os.environ)]
            with chdir(_home()):  # A socket's whole path may be too long to connect to.
                if Path(SOCKET).stat().st_uid != os.geteuid():
                    return None
                link.settimeout(2)
                link.connect(SOCKET)
            socket.send_fds(link, [b"."], _STREAMS)
            link.sendall(json.dumps(sent).encode() + b"\n")
            fork = int(replies.readline())
            link.settimeout(None)
            link.sendall(b"go\n")
        except (OSError, ValueError):
            return None
        on_stop_signals(lambda *_: os.kill(fork, signal.SIGINT))
        return int(replies.readline() or 1)


def _home() -> Path:
    return Path(os.environ.get("DEMUR_HOME") or default_home()).expanduser()


class _Resident(ForkingMixIn, UnixStreamServer):
    block_on_close = False


class _Command(StreamRequestHandler):
    def handle(self) -> None:
        _, streams, _, _ = socket.recv_fds(self.request, 1, len(_STREAMS))
        installation, arguments, folder, environment = json.loads(self.rfile.readline())
        if installation != _INSTALLATION:
            return
        self.server.server_close()
        os.setsid()  # The command outlives `demur up`, as it would in a process of its own.
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        self.wfile.write(b"%d\n" % os.getpid())
        if not self.rfile.readline():  # The caller gave up waiting, and runs the command itself.
            return
        for stream, own in zip(streams, _STREAMS, strict=True):
            os.dup2(stream, own)
        Thread(target=self._die_with_caller, daemon=True).start()
        self.wfile.write(b"%d\n" % _carry_out(arguments))

    def _die_with_caller(self) -> None:
        with suppress(OSError):
            self.request.recv(1)
        os._exit(1)


def _carry_out(arguments: list[str]) -> int:
    from demur.cli.main import main

    try:
        main(arguments, prog_name="demur")
    except SystemExit as ended:
        return int(ended.code or 0)
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        with suppress(OSError):
            sys.stdout.flush()
    return 0


def _reside() -> None:
    stop_with_supervisor()
    with quick_imports():
        from demur.cli.main import load_command  # The caller's side must start quickly.
        from demur.operations.installation import preload

        load_command("run")
        preload()
    _home().mkdir(parents=True, exist_ok=True)
    os.chdir(_home())
    Path(SOCKET).unlink(missing_ok=True)
    usual = os.umask(0o177)
    with _Resident(SOCKET, _Command) as resident:
        os.umask(usual)
        resident.serve_forever()


if __name__ == "__main__":
    try:
        _reside()
    except OSError:  # Commands then run by themselves. To end would only get it restarted.
        signal.pause()
