"""CM-Att-Erase (Liu et al., 2019), built on the fast MAttNet."""

from crec_lab.models.cm_att_erase.model import CMAttErase as CMAttErase
