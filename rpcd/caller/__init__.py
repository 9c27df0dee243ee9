"""The I/O side: it does what the server asks, with the caller's files, terminal and rights."""
