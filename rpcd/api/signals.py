"""Makes the caller's signals mean to a job what they would to a local program."""

import contextlib
import os
import signal
import threading

from rpcd.control.connection import Connection
from rpcd.control.messages import Cause
from rpcd.control.status import Disconnected

_RELAYED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)


def hold() -> set[signal.Signals]:
    """Block the signals that `Relay` takes. Call it before any other thread starts.

    Those that we were told to ignore, as by nohup, stay ignored.
    """
    held = {number for number in _RELAYED if signal.getsignal(number) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, held)
    return held


class Relay:
    """Passes signals on to the job. After `close` they have their usual effect."""

    def __init__(self, held: set[signal.Signals], server: Connection) -> None:
        self._held = held
        self._server = server
        self._closed = False

    def start(self) -> None:
        threading.Thread(target=self._relay, name="rpcd signals", daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _relay(self) -> None:
        while self._held:
            number = signal.Signals(signal.sigwait(self._held))
            if number == signal.SIGTSTP:
                self._ask("pause")
                _suspend()
                self._ask("resume")
            elif self._closed:
                os._exit(128 + number)
            else:
                why = "interrupted" if number == signal.SIGINT else f"ended by {number.name}"
                self._server.notify("kill", Cause(status=128 + number, message=why))

    def _ask(self, method: str) -> None:
        with contextlib.suppress(Disconnected):
            self._server.request(method)


def _suspend() -> None:
    """Stop as Ctrl-Z would have stopped us, and return when we are continued."""
    signal.raise_signal(signal.SIGTSTP)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
