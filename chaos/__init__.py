"""Runs a mix of jobs through crashes and outages, and checks the promises. See docs/proofs.md."""
