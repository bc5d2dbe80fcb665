"""The task and the declaration of real workers."""

from tests.journal import fleet_app, note

app = fleet_app()


@app.task(name="tick")
def tick() -> None:
    note("tick")


app.schedule("declared", tick.using(group="declared").bind(), every=0.02, missed="all", overlap="allow")
