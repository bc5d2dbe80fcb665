from django.tasks import task

import fairlane
from store.models import Order

ran = []


class Refused(Exception):
    pass


@task
def add(a: int, b: int = 0):
    ran.append(a)
    return {"sum": (a + b,)}


@task(priority=10, queue_name="mail")
async def count_orders():
    return await Order.objects.acount()


@task(takes_context=True)
def introspect(context, succeed_at=1):
    if context.attempt < succeed_at:
        raise Refused("not yet")
    return [context.attempt, context.task_result.id, context.task_result.status, fairlane.current().group]


@task
async def fail(how):
    if how == "result":
        return {1, 2}
    raise {"own": Refused, "builtin": KeyError}[how]("first line\nos.Refused: second line")


@task(backend="immediate")
def elsewhere():
    return "ran"
