"""Makes the caller's signals mean to a job what they would to a local program."""

import contextlib
import signal
import threading

from rpcd.control.connection import Connection
from rpcd.control.messages import Ending
from rpcd.control.status import Disconnected

_RELAYED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)


def hold() -> set[signal.Signals]:
    """Block the signals that `relay` takes. Call it before any other thread starts.

    Those that we were told to ignore, as by nohup, stay ignored.
    """
    held = {number for number in _RELAYED if signal.getsignal(number) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, held)
    return held


def relay(held: set[signal.Signals], server: Connection) -> None:
    threading.Thread(target=_relay, args=[held, server], name="rpcd signals", daemon=True).start()


def _relay(held: set[signal.Signals], server: Connection) -> None:
    with contextlib.suppress(Disconnected):
        while held:
            number = signal.Signals(signal.sigwait(held))
            if number == signal.SIGTSTP:
                server.request("pause")
                _suspend()
                server.request("resume")
            else:
                why = "interrupted" if number == signal.SIGINT else f"ended by {number.name}"
                server.notify("kill", Ending(status=128 + number, message=why))


def _suspend() -> None:
    """Stop as Ctrl-Z would have stopped us, and return when we are continued."""
    signal.raise_signal(signal.SIGTSTP)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
