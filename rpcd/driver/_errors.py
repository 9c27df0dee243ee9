"""What a driver raises. The user reads the message, so it gives the cause and a remedy."""


class DriverError(Exception):
    """The driver could not do what was asked, and nothing ran. The job ends with status 125."""


class CompileError(DriverError):
    """A source did not compile. The message includes the compiler's own."""


class DeviceFault(Exception):
    """A kernel crashed. Its context is ruined for good, and the job ends with status 139."""


class DeviceAbort(DeviceFault):
    """The fault was a failed assertion, and the job ends with status 134."""
