"""The trio side. It never opens a device's paths, runs its commands or follows its pointers."""
