"""Job ids: UUIDv7, which rise within a process. Stores keep the 16 bytes; users see the usual text."""

from uuid import UUID

from fairlane.errors import JobNotFound


def id_text(id: bytes) -> str:
    digits = id.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def parse_id(text: object) -> bytes:
    try:
        return UUID(str(text).strip()).bytes
    except ValueError:
        raise JobNotFound(f"There is no job {text!r}: a job's id is a UUID.") from None
