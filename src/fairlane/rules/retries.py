"""Whether a failed attempt is tried again, when, and at what place in its lane."""

from collections.abc import Collection
from random import Random

from fairlane.model.options import RetryPolicy

_MAX_HEAD_START = 3600
_jitter = Random()


def may_retry(policy: RetryPolicy, failures: int, lineage: Collection[str]) -> bool:
    """`lineage` names the exception's type and its bases."""
    return (
        failures < policy.attempts
        and (policy.on is None or any(name in lineage for name in policy.on))
        and not any(name in lineage for name in policy.except_on)
    )


def backoff(policy: RetryPolicy, failures: int, jitter: Random = _jitter) -> float:
    """Seconds to wait: doubling up to the cap, less up to a quarter so that a herd spreads out."""
    doubled: float = policy.backoff * 2.0 ** min(failures - 1, 200)
    return min(doubled, policy.max_backoff) * jitter.uniform(0.75, 1)


def head_start(failures: int) -> float:
    """Seconds by which a retry ranks ahead of its due time, so that it need not queue all over again."""
    return min(60 * failures**2, _MAX_HEAD_START)


def spread(times: int) -> float:
    """A random wait in seconds, from a range that doubles each time."""
    return _jitter.uniform(0, min(5 * 2 ** min(times, 10), 1200))
