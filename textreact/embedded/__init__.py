"""Download, convert and start the embedded engine."""
