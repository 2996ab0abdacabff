"""Settings: their text form, defaults, types and ranges. Nothing here imports torch."""
