"""Timings against peers, side by side in one process. See docs/benchmarks.md."""

import recbole_ext  # noqa: F401 - the plugin loads before anything imports RecBole.
