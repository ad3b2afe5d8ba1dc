"""One batched tree search, which knows no game."""
