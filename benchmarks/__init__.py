"""Benchmarks of Fairlane, alone and beside other job queues. Run them with `scripts/bench`."""
