"""The runner: the host loop, run folders, checkpoints, devices and hosts, for any learner."""
