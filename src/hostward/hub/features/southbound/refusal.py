"""The error by which a southbound call is refused."""

from grpc import StatusCode

from hostward.base.errors import HostwardError


class Refusal(HostwardError):
    """Ends a call with a status. The caller reads the message, so it holds nothing that the caller may not know."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code
