"""Asks a saved run about a photograph that is in no dataset."""
