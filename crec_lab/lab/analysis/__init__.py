"""Numbers from finished runs: their answers, buffers, importances and transplants."""
