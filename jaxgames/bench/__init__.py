"""The benchmarks behind `jaxgames bench`, which time what users call.

`cases` lists the benchmarks, `run` chooses and measures them, and `report` prints and plots the
results. Each case is a function in `stepping`, `playing`, `searching`, `learning` or `adapting`
that prepares a `timing.Work` from a `scene.Scene` and a number of games.
"""
