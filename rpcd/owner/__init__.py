"""The side that holds a device: it compiles, loads and launches, and tells the server so."""
