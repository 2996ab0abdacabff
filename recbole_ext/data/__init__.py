"""From files to batches: sources, atomic files, splits, datasets, samplers and loaders."""
