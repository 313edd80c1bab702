"""The widgets that wrap the figures."""
