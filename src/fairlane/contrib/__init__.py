"""Integrations. Each imports its framework, and nothing imports it."""
