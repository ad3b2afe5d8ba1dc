"""Ghostbusters, a hidden-movement game on Scotland Yard's map. Start reading at `rules`."""
