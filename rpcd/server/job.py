"""One run of a program, from a caller's request to its exit status."""

import signal
import socket
from collections.abc import Sequence

import trio

from rpcd.control import messages
from rpcd.control.framing import Message
from rpcd.control.status import Disconnected, Kill, Status, Stop
from rpcd.server.attachment import Attachment
from rpcd.server.peer import Peer, parse
from rpcd.server.runner import Runner
from rpcd.server.supervisor import Supervisor
from rpcd.server.verdict import Verdict

_NAMED_CALLS = 3  # of those that were cut short; the rest are counted


async def serve_caller(supervisor: Supervisor, sock: socket.socket) -> None:
    """Run the job that the caller on `sock` asks for. If it hangs up, the job is killed."""
    caller = Peer(sock)
    job = Job(supervisor, caller)
    caller.methods |= {"run": job.run, "kill": job.kill, "pause": job.pause, "resume": job.resume}
    await caller.serve()


class Job:
    def __init__(self, supervisor: Supervisor, caller: Peer) -> None:
        self._supervisor = supervisor
        self._caller = caller
        self._log = supervisor.log
        self._verdict = Verdict()
        self._runner: Runner | None = None
        self._attachment: Attachment | None = None

    async def run(self, request: Message) -> messages.Ending:
        job = parse(request, messages.Job)
        if self._runner is not None:
            raise Stop(Status.FAILED, "a connection runs one job")
        try:
            runner = self._runner = Runner()
        except OSError as error:
            raise Stop(Status.FAILED, f"could not start a runner: {error.strerror}") from error
        self._log = self._log.bind(runner=runner.pid)

        own = None  # It stays so if the job is stopped first.
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(runner.serve)
                async with trio.open_nursery() as running:
                    running.start_soon(_cancel_on, self._verdict.stopped, running.cancel_scope)
                    own = await self._execute(runner, job, request.fds, nursery)
                    running.cancel_scope.cancel()
                await (runner.terminate() if self._attachment is None else runner.kill())
                ending = await self._wind_up(own or self._cause_of_death(runner))
                nursery.cancel_scope.cancel()
        finally:
            if self._attachment is not None:
                await self._attachment.aclose()
        self._log.info("job ended", status=ending["status"])
        return ending

    async def kill(self, request: Message) -> None:
        cause = parse(request, messages.Cause)
        self._verdict.stop(Kill(cause["status"], cause["message"]))

    async def pause(self, _: Message) -> None:
        if self._runner is not None:
            self._runner.signal(signal.SIGSTOP)

    async def resume(self, _: Message) -> None:
        if self._runner is not None:
            self._runner.signal(signal.SIGCONT)

    async def _execute(
        self, runner: Runner, job: messages.Job, fds: Sequence[int], timers: trio.Nursery
    ) -> Stop | None:
        """How the runner says that the program ended, or None if it did not live to say."""
        try:
            prepared = parse(await runner.peer.request("prepare", job, fds), messages.Prepared)
            self._supervisor.load(prepared["driver"], prepared["devices"])
            self._attachment = Attachment(
                self._supervisor.device(prepared["driver"], prepared["device"]),
                caller=self._caller,
                owner=runner.peer,
                verdict=self._verdict,
                limits=self._supervisor.limits,
            )
            self._log = self._log.bind(device=prepared["device"])
            self._log.info("job started", program=job["argv"][0])
            if job["timeout"] is not None:
                timers.start_soon(self._time_out, job["timeout"])
            return Stop(parse(await runner.peer.request("launch"), int))
        except Stop as cause:
            return cause
        except Disconnected:
            return None

    async def _time_out(self, seconds: float) -> None:
        await trio.sleep(seconds)
        message = f"timed out after {seconds:g} s; raise --timeout if the program needs longer"
        self._verdict.stop(Kill(Status.TIMEOUT, message))

    def _cause_of_death(self, runner: Runner) -> Stop:
        cause = runner.cause_of_death()
        if self._attachment is None and cause.status != Status.KILLED:  # No program had run.
            return Stop(Status.FAILED, f"the runner ended early, with status {cause.status}")
        return cause

    async def _wind_up(self, own: Stop) -> messages.Ending:
        """Deliver what the device left behind. A cause found there came before `own`."""
        cut_short = [] if self._attachment is None else await self._attachment.end()
        self._verdict.stop(own)
        cause = self._verdict.cause or own
        loss = None if self._attachment is None else await self._attachment.deliver()

        kill = self._verdict.kill
        notes = [cause.message]
        if cut_short and cause is own:  # Otherwise it was we who cut them short.
            notes.append(_describe(cut_short))
        if loss and kill and kill is not cause:
            notes.append(kill.message)
        if loss:
            notes.append(loss.message)
        decisive = loss if loss and not cause.status else cause
        return messages.Ending(
            status=decisive.status,
            message="; ".join(filter(None, notes)),
            killed=kill is not None,
            failed=decisive.status == Status.FAILED and bool(decisive.message),
        )


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()


def _describe(calls: list[str]) -> str:
    more = f" and {len(calls) - _NAMED_CALLS} more" if len(calls) > _NAMED_CALLS else ""
    return f"calls cut short: {', '.join(calls[:_NAMED_CALLS])}{more}"
