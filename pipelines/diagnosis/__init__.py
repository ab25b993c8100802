"""Finds what limits a pipeline. `pipelines/diagnose` is its command."""
