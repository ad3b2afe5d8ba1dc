"""One Monte-Carlo tree search, which knows no game.

Read `mcts` first. `selection` has the selection rules, `simulator` the contract of a game, and
`agent` the `Search` that users subclass.
"""
