"""The scripted and searching agents of Ghostbusters."""
