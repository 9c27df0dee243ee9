"""The `rpcd` command."""
