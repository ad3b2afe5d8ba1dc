"""The contracts: `Game` and `Env`, `Agent`, `Encoding` and `Learner`, and what they return."""
