"""One module for each verb: read the store, decide, and commit with the versions that were read."""
