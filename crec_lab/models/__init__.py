"""The backbones, by name. Start reading at mattnet.py."""

from crec_lab.models.backbone import Backbone
from crec_lab.models.cm_att_erase.model import CMAttErase
from crec_lab.models.fast.mattnet import FastMAttNet
from crec_lab.models.mattnet import MAttNet

BACKBONES: dict[str, type[Backbone]] = {
    "mattnet": FastMAttNet,
    "mattnet-plain": MAttNet,
    "cm-att-erase": CMAttErase,
}
