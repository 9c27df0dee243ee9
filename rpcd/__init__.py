"""rpcd answers a GPU kernel's calls to the host while the kernel runs.

The public Python surface is `rpcd.driver`. Every other module is private.
"""

__version__ = "0.1.0"
