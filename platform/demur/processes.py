"""Child processes that are restarted when they die, and that never outlive their parent."""

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType, TracebackType
from typing import Self

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LIFELINE = "DEMUR_SUPERVISED"
_SPARE = "DEMUR_SPARE"
_RESTART_AFTER_SECONDS = 1
_GRACE_SECONDS = 15
_spares: dict[str, "Child"] = {}


class Child:
    def __init__(
        self,
        module: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        descriptors: Sequence[int],
    ) -> None:
        # -P keeps the working folder off the path, where a stray file could shadow a module.
        self._command = [sys.executable, "-P", "-m", module, *arguments]
        self._environment = {**os.environ, **environment, _LIFELINE: "1"}
        self._descriptors = descriptors
        self.starts = 0
        self._start()

    def revive(self) -> None:
        dead = self.process.poll() is not None
        if dead and time.monotonic() - self._started_at > _RESTART_AFTER_SECONDS:
            self.let_go()
            self._start()

    def engage(self, environment: Mapping[str, str]) -> None:
        """Put a spare to work."""
        del self._environment[_SPARE]
        self._environment |= environment
        with suppress(BrokenPipeError):  # It has died, and will be revived.
            if self.process.stdin:
                os.write(self.process.stdin.fileno(), json.dumps(environment).encode() + b"\n")

    def let_go(self) -> None:
        """Close the child's standard input, which asks it to stop."""
        if self.process.stdin:
            self.process.stdin.close()

    def _start(self) -> None:
        self.starts += 1
        self._started_at = time.monotonic()
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=2,  # The parent's standard output is for its own result.
            pass_fds=self._descriptors,
            start_new_session=True,
        )


class Supervisor:
    """Starts modules as children, and stops them all when its block ends."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.children: list[Child] = []

    def start(
        self, module: str, *arguments: str, descriptors: Sequence[int] = (), **environment: str
    ) -> None:
        own = {**self._environment, **environment}
        if spare := _spares.pop(module, None):
            spare.engage(own)
        self.children.append(spare or Child(module, arguments, own, descriptors))

    def revive(self) -> None:
        for child in self.children:
            child.revive()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        for child in self.children:
            child.let_go()
        deadline = time.monotonic() + _GRACE_SECONDS
        for child in self.children:
            try:
                child.process.wait(max(0, deadline - time.monotonic()))
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                with suppress(ProcessLookupError):  # It may have ended just now.
                    os.killpg(child.process.pid, signal.SIGKILL)
                child.process.wait()


def start_spare(module: str) -> None:
    """Have a child do its imports while this process does its own, in case it is needed later."""
    spare = _spares[module] = Child(module, (), {_SPARE: "1"}, ())

    @atexit.register
    def dismiss() -> None:
        if module in _spares:
            with suppress(ProcessLookupError):
                os.killpg(spare.process.pid, signal.SIGKILL)
            spare.process.communicate()


def wait_if_spare() -> None:
    """In a child that was started as a spare, wait to be given work and its environment."""
    if os.environ.pop(_SPARE, None):
        if not (line := sys.stdin.readline()):
            sys.exit()
        os.environ.update(json.loads(line))


@contextmanager
def quick_imports() -> Iterator[None]:
    """Keep the garbage collector off what is imported here. It takes a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def stop_with_supervisor() -> None:
    """In a child, stop when standard input closes, as it does even if the parent is killed."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)

    if os.environ.pop(_LIFELINE, None):
        threading.Thread(target=watch, daemon=True).start()


def unwind_on_signals() -> None:
    """Make SIGTERM and a closed terminal act as Ctrl-C does, so that every clean-up runs."""
    on_stop_signals(signal.default_int_handler)


def on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, handler)
