"""What a run is, when it may be reused, and how it is saved and resumed."""
