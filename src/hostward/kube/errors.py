"""The errors of a request to an API server."""

import msgspec

from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.base.text import shortened


class KubeError(HostwardError):
    """A request to an API server failed."""

    server = ""
    """Which server, for a caller that uses several. The transport sets it."""


class Unreachable(KubeError):
    """The network, TLS or the time limit failed. A write may or may not have happened."""


class StatusCause(msgspec.Struct, frozen=True):
    """One cause of a refusal, such as a field with a wrong value."""

    reason: str = ""
    field: str = ""


class StatusDetails(msgspec.Struct, frozen=True):
    """Which object a refusal is about, and why. Code reads these, and never the wording of the message."""

    kind: str = ""
    name: str = ""
    causes: tuple[StatusCause, ...] = ()


class ApiError(KubeError):
    """The server answered with a refusal."""

    details = StatusDetails()

    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason

    @property
    def is_namespace_terminating(self) -> bool:
        """Whether a create was refused because its namespace is being deleted."""
        return any(cause.reason == "NamespaceTerminating" for cause in self.details.causes)


class NotFound(ApiError):
    """There is no such object, namespace or kind."""


class Conflict(ApiError):
    """The object has changed, or been replaced, since it was read. Read it and decide again."""


class AlreadyExists(ApiError):
    """The name is taken."""


class Gone(ApiError):
    """The server no longer has the history that a watch or a page needs."""


class Forbidden(ApiError):
    """The credentials were not accepted (401) or do not allow this (403)."""


class Invalid(ApiError):
    """The object breaks its kind's rules."""


class LeadershipLost(HostwardError):
    """This process may no longer act as the leader."""


def is_store_full(error: HostwardError) -> bool:
    """Whether etcd refused a write at its quota. The API server passes on only etcd's text, with no reason."""
    return "database space exceeded" in str(error)


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: StatusDetails | None = None


_BY_CODE = {401: Forbidden, 403: Forbidden, 404: NotFound, 409: Conflict, 410: Gone, 422: Invalid}


def api_error(body: bytes, code: int = 0) -> ApiError:
    """Read a refusal. Only a Kubernetes Status is quoted, so that no other server's page ends up in a message."""
    try:
        status = decode_json(body, type=_Status)
    except ValueError:
        status = _Status()
    code = code or status.code
    message = " ".join("".join(c if c.isprintable() else " " for c in shortened(status.message, 2000)).split())
    if code == 401:
        message = "The API server did not accept the credentials. They may have expired."
    elif 300 <= code < 400:
        message = f"The server answered with a redirect (HTTP {code}), which is not followed. Check its address."
    kind = AlreadyExists if (code, status.reason) == (409, "AlreadyExists") else _BY_CODE.get(code, ApiError)
    error = kind(code, status.reason, message or f"The API server answered HTTP {code}.")
    error.details = status.details or StatusDetails()
    return error
