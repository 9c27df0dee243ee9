"""LLVM's GPU RPC protocol as it lies in shared memory. No trio and no I/O."""
