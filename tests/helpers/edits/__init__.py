"""Random edits to a made-up project, with a rerun of the stale labels after each."""
