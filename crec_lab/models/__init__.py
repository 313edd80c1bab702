"""The backbones, by name."""

from crec_lab.models.backbone import Backbone
from crec_lab.models.cm_att_erase.model import CMAttErase
from crec_lab.models.fast.mattnet import MAttNet

BACKBONES: dict[str, type[Backbone]] = {"mattnet": MAttNet, "cm-att-erase": CMAttErase}
