"""From a folder of runs to the paper's tables, with the published figures beside them."""
