"""Errors that cross process boundaries. Each has a stable code and an HTTP status."""

import re
from typing import ClassVar

from pydantic import ValidationError

_UNION_MEMBER = re.compile(r"\[|^(constrained-\w+|int|str|float|bool)$")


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


class Forbidden(AfterturnError):
    """The request came from a web page, or named a host that this is not."""

    code = "forbidden"
    status = 403


class Unauthorized(AfterturnError):
    code = "invalid_api_key"
    status = 401


class TooLarge(InvalidInput):
    code = "too_large"
    status = 413


def explain(error: ValidationError) -> str:
    """One line that names each wrong field."""
    problems: dict[str, str] = {}
    for problem in error.errors(include_url=False, include_input=False):
        # A union is reported once for each of its members, under that member's type.
        path = [str(part) for part in problem["loc"] if not _UNION_MEMBER.search(str(part))]
        reason = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.setdefault(".".join(path), reason.removeprefix("Value error, "))
    return "; ".join(f"{path}: {reason}" if path else reason for path, reason in list(problems.items())[:5])


def error_from_code(code: str, message: str) -> AfterturnError:
    kinds: tuple[type[AfterturnError], ...] = (
        InvalidInput,
        NotFound,
        Conflict,
        Busy,
        Unavailable,
        StorageError,
        Damaged,
    )
    kinds += (Forbidden, Unauthorized, TooLarge)
    return next((kind for kind in kinds if kind.code == code), AfterturnError)(message)
