"""Where datasets come from, and how they are split into tasks."""
