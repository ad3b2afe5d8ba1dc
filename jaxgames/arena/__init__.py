"""Matches, tournaments and recordings, for any game and any agents.

A match is built in layers. `game` plays one episode as pure functions, and `batch` compiles that
for many episodes at once. `placement` and `stage` choose the devices and the size of a batch.
`match` is the host loop that keeps the batches full, and `result` is what it returns.
"""
