"""From example ids to the tensors that a model reads."""
