"""CM-Att-Erase (Liu et al., 2019), built on the fast MAttNet."""
