from fairlane.contrib.django import app
from store.tasks import count


@app.task(isolate=True)
def count_alone() -> tuple[int, int]:
    return count()
