"""Methods beyond the paper. They use the library as your own would."""
