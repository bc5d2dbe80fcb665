"""An adapter for each job queue. Any of an adapter's functions may be `async`.

It has `enqueue(number)` and `work()`, and its job calls `probe.hit(number)`. Where the system has
them, it adds `connect()`, `install()` and `enqueue_many(numbers)`.
"""
