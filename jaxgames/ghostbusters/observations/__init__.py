"""What the sides of Ghostbusters know, and the encodings that turn it into a network's input."""
