"""The `sse-inspector` command."""
