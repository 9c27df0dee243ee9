"""A server inside the caller's own process, for that caller alone."""

import os
import socket
import sys
import threading

import structlog
import trio
from structlog.typing import FilteringBoundLogger

from rpcd.control.limits import Limits
from rpcd.control.status import Status, Stop
from rpcd.server.job import serve_caller
from rpcd.server.supervisor import open_supervisor

_LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "off": 50}


def start(sock: socket.socket, limits: Limits) -> threading.Thread:
    """Serve `sock` on a new thread, which ends once the other end has hung up."""
    thread = threading.Thread(
        target=trio.run, args=[_serve, sock, limits, _logger()], name="rpcd server", daemon=True
    )
    thread.start()
    return thread


async def _serve(sock: socket.socket, limits: Limits, log: FilteringBoundLogger) -> None:
    async with open_supervisor(limits, log) as supervisor:
        await serve_caller(supervisor, sock)


def _logger() -> FilteringBoundLogger:
    """Our stderr is the program's, so we are silent unless asked."""
    level = os.environ.get("RPCD_LOG") or "off"
    if level not in _LEVELS:
        raise Stop(Status.USAGE, f"RPCD_LOG is {level!r}; use one of {', '.join(_LEVELS)}")
    log: FilteringBoundLogger = structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(_LEVELS[level]),
    ).bind()
    return log
