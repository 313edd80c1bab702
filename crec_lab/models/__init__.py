"""The backbones, by name."""

from crec_lab.models.backbone import Backbone
from crec_lab.models.cm_att_erase import CMAttErase
from crec_lab.models.mattnet import MAttNet

BACKBONES: dict[str, type[Backbone]] = {"mattnet": MAttNet, "cm-att-erase": CMAttErase}
