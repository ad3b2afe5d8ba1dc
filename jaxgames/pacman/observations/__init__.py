"""The encodings that turn a state of Ms Pac-Man into a network's input."""
