"""The learning algorithms. Each is a `Learner` that reads from top to bottom."""
