"""What a caller can have done. The server is imported only when one is embedded."""
