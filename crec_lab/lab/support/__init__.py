"""Plumbing that the lab shares: files, digests, limits, progress and a user's code."""
