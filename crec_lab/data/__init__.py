"""Datasets, task splits and vocabularies. Nothing here needs torch."""
