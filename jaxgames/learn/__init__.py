"""One DQN and its run folders, which know no game."""
