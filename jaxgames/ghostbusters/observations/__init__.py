"""The encodings that turn a view of Ghostbusters into a network's input."""
