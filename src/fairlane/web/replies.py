"""Fairlane's objects, users' values and errors, as JSON."""

from dataclasses import is_dataclass
from http import HTTPStatus
from typing import Any

from msgspec import Raw, Struct, json, to_builtins
from starlette.exceptions import HTTPException
from starlette.responses import Response

from fairlane import errors
from fairlane.codec.hooks import enc_hook
from fairlane.codec.secrets import MASK, is_secret_name, masked_fields, without_passwords
from fairlane.web.access import Refusal

_STATUSES: dict[type[Exception], int] = {
    errors.JobNotFound: 404,
    errors.ScheduleNotFound: 404,
    errors.UnknownLimit: 404,
    errors.UnknownTask: 404,
    errors.DuplicateJob: 409,
    errors.JobCancelled: 409,
    errors.JobFailed: 409,
    errors.JobFinished: 409,
    errors.ScheduleDeclared: 409,
    errors.StreamFull: 409,
    errors.PayloadTooLarge: 413,
    errors.BacklogFull: 429,
    errors.InvalidResult: 500,
    errors.StoreError: 500,
    errors.MissingExtra: 501,
    errors.StoreUnavailable: 503,
}


def as_json(value: object, status: int = 200) -> Response:
    return Response(json.encode(_plain(value)), status, media_type="application/json")


def describe_error(error: Exception) -> tuple[int, dict[str, Any]]:
    if isinstance(error, Refusal):
        return error.status_code, {"type": error.kind, "message": error.detail}
    if isinstance(error, HTTPException):
        message = "There is nothing at this address." if error.status_code == 404 else f"{error.detail}."
        kind = HTTPStatus(error.status_code).phrase.replace(" ", "")
        return error.status_code, {"type": kind, "message": message}
    kinds = type(error).__mro__
    public = next(kind for kind in kinds if kind.__module__ == errors.__name__)
    problem = {"type": public.__name__, "message": without_passwords(str(error))}
    more = {"job_id": error.job_id} if hasattr(error, "job_id") else {}
    return next((_STATUSES[kind] for kind in kinds if kind in _STATUSES), 400), problem | more


class Uncut:
    """A user's value in full. Its secrets are masked unless it is to be revealed."""

    def __init__(self, value: object, *, reveal: bool) -> None:
        self.is_masked = False
        self._reveal = reveal
        try:
            self.value = Raw(json.encode(self._copy(value)))
        except RecursionError:
            raise errors.InvalidResult("The value is nested too deeply to be sent as JSON.") from None

    def _copy(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): self._entry(str(key), item) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self._copy(item) for item in value]
        if isinstance(value, str) and not self._reveal:
            self.is_masked |= (safe := without_passwords(value)) != value
            return safe
        simple = to_builtins(value, enc_hook=enc_hook)
        return simple if type(simple) is type(value) else self._copy(simple)

    def _entry(self, key: str, value: object) -> Any:
        if self._reveal or not is_secret_name(key):
            return self._copy(value)
        self.is_masked = True
        return MASK


def _plain(value: Any) -> Any:
    """Stored structs would encode as arrays, and a job's metadata and errors may hold secrets."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(value)
    return masked_fields(value, _plain) if isinstance(value, Struct) or is_dataclass(value) else value
