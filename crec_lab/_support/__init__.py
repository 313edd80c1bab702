"""Plumbing that the whole package shares: errors, files, limits, devices and seeds."""
