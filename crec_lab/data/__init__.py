"""A dataset in memory: its boxes, their geometry and its words. Nothing here needs torch."""
