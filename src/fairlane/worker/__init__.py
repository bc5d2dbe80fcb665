"""The worker: a supervisor that talks to the store, and executors that run the jobs."""
