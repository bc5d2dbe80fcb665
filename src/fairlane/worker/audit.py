"""Finds jobs that the store has running under a live lease, and that its worker knows nothing of.

That happens when a store loses its last writes, as Redis can in a crash or a failover.
"""

import time

from fairlane.engine import cancel, keys, leases
from fairlane.engine.settle import settle
from fairlane.model.attempt import INTERRUPTED, Ending, TaskPolicy
from fairlane.model.lane import Lane
from fairlane.store import Store
from fairlane.worker.logs import log
from fairlane.worker.pool import Pool
from fairlane.worker.settler import Settler


def hand_back_strays(store: Store, lease: str, profile: leases.Profile, pool: Pool, settler: Settler) -> None:
    """Call it between takes. What is held is read first, in the order in which jobs pass through."""
    held = {claim.job.id for claim in pool.claims() + settler.claims()}
    if strays := [job for job in leases.running_under(store, lease, profile.serves) if job.id not in held]:
        log.warning("The store had lost the outcomes of %d job(s), which will run again.", len(strays))
        ending = Ending(0, INTERRUPTED, time.monotonic())
        policies = [profile.policies.get(Lane.parse(job.lane).task, TaskPolicy()) for job in strays]
        settle(
            store,
            lease,
            profile.name,
            [(job, policy, ending) for job, policy in zip(strays, policies, strict=True)],
        )
    orders = store.list_records(keys.stop_orders(lease))
    cancel.acknowledge(store, [order.key for order in orders if keys.job_id_in(order.key) not in held])
