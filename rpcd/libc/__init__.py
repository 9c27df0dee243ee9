"""What each of libc's opcodes does. No trio and no I/O: the rest of the world is a `Link`."""
