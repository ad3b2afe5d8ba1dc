"""Ghostbusters, the hidden-movement game on Scotland Yard's map."""
