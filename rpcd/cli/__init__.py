"""The commands `rpcd` and `rpcd-loader`."""
