"""The checks, by the promises that they hold a run to."""
