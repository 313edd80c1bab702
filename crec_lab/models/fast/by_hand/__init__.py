"""The fast model's forward and backward pass, written out in NumPy.

At laptop sizes a step's time goes to calling operators, not to their arithmetic, and a call costs
several times less here than under autograd. The whole model is one node of torch's graph.

An array has a row for each feature and a column for each word, region or pair. Where a region
has several cells or slots, all first ones come before all second ones. Every function returns its
result and a closure, which takes the result's gradient, notes the parameters' gradients on the
tape, and returns the input's.
"""
