"""Errors that cross process boundaries. Each has a stable code and an HTTP status."""

from typing import ClassVar


class AfterturnError(Exception):
    """Base of every error whose message is meant for the user."""

    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500
    retryable: ClassVar[bool] = False


class InvalidInput(AfterturnError, ValueError):
    """A request, file or setting is wrong. Nothing was changed."""

    code = "invalid_input"
    status = 400


class NotFound(AfterturnError, LookupError):
    code = "not_found"
    status = 404


class Conflict(AfterturnError):
    """The adapter changed under the request, or a home or port is held by someone else."""

    code = "conflict"
    status = 409


class Busy(AfterturnError):
    """A queue is full. Try again later."""

    code = "busy"
    status = 429
    retryable = True


class Unavailable(AfterturnError):
    """An actor restarted or missed its deadline, or no pipeline runs. Try again."""

    code = "unavailable"
    status = 503
    retryable = True


class StorageError(AfterturnError):
    """The home cannot be written, as on a full disk."""

    code = "storage_error"
    status = 507


class Damaged(AfterturnError):
    """A stored file is missing or fails its checksum."""

    code = "damaged"
    status = 503
    retryable = True


def error_from_code(code: str, message: str) -> AfterturnError:
    kinds = (InvalidInput, NotFound, Conflict, Busy, Unavailable, StorageError, Damaged)
    return next((kind for kind in kinds if kind.code == code), AfterturnError)(message)
