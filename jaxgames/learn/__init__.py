"""Training for any game: the algorithms, the runner that drives them, and their agents."""
