"""`make test-gpu`: the behaviour suite on real GPUs, and probes of what only they can settle."""
