"""CM-Att-Erase's summary of the whole image, which the LSTM reads before the first word."""

import math

from torch import Tensor, nn

from crec_lab.models.layers import BatchNorm


class ImageToken(nn.Module):
    """A residual block on the image's grid of cells. Its 1×1 convolutions are linear layers."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        narrow = max(1, width // 2)
        self.squeeze = nn.Sequential(nn.Linear(channels, narrow), BatchNorm(narrow), nn.ReLU())
        self.convolve = nn.Conv2d(narrow, narrow, kernel_size=3, padding=1)
        self.expand = nn.Sequential(
            BatchNorm(narrow), nn.ReLU(), nn.Linear(narrow, channels), BatchNorm(channels)
        )
        self.project = nn.Linear(channels, width)

    def forward(self, cells: Tensor) -> Tensor:
        side = math.isqrt(cells.shape[1])
        grid = self.squeeze(cells).transpose(1, 2).unflatten(2, (side, side))
        residual = self.expand(self.convolve(grid).flatten(2).transpose(1, 2).contiguous())
        return self.project((cells + residual).mean(dim=1))
