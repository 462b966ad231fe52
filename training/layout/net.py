"""The net: a MobileNetV4 trunk, a context block and a small feature pyramid, all ReLU."""

from itertools import pairwise

import onnx
import timm
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

TRUNK = "mobilenetv4_conv_small.e2400_r224_in1k"
STRIDE = 4


def conv(inputs, outputs, size=1, groups=1):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def doubled(x):
    return F.interpolate(x, scale_factor=2.0, mode="nearest")


class Net(nn.Module):
    """RGB in 0..1 → (class logits, edge logit), at a quarter of the input's size."""

    def __init__(self, pretrained=False):
        super().__init__()
        trunk = timm.create_model(TRUNK, pretrained=pretrained)
        self.to4 = nn.Sequential(trunk.conv_stem, trunk.bn1, trunk.blocks[0])
        self.to8, self.to16, self.to32 = trunk.blocks[1], trunk.blocks[2], trunk.blocks[3][:4]
        # A bullet far to the left, or a column of links, decides the class of a line of text.
        self.context = nn.Sequential(conv(128, 128, 7, groups=128), conv(128, 96))
        self.whole = nn.Conv2d(128, 96, 1)
        self.mix16 = nn.Sequential(conv(96, 96, 5, groups=96), conv(96, 64))
        self.mix8 = nn.Sequential(conv(64, 32, 3), conv(32, 32, 3))
        self.side4, self.down8 = conv(32, 16), conv(32, 16)
        self.mix4 = conv(16, 16, 3)
        self.scores, self.edges = nn.Conv2d(16, 6, 1), nn.Conv2d(16, 1, 1)

    def forward(self, pixels):
        x4 = self.to4((pixels - 0.45) * 4.4)
        x8 = self.to8(x4)
        x16 = self.to16(x8)
        x32 = self.to32(x16)
        x = self.context(x32) + self.whole(x32.mean((2, 3), keepdim=True))
        x = self.mix16(x16 + doubled(x))
        x = self.mix8(x8 + doubled(x))
        x = self.mix4(self.side4(x4) + doubled(self.down8(x)))
        return self.scores(x), self.edges(x)


def fold(net):
    """Fold each batch norm into the convolution before it, in place, as the ONNX file has it."""
    for parent in list(net.eval().modules()):
        children = list(parent.named_children())
        for (first, layer), (second, norm) in pairwise(children):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, fuse_conv_bn_eval(layer, norm))
                setattr(parent, second, getattr(norm, "act", nn.Identity()))  # timm's holds a ReLU
    return net


def from_onnx(path):
    """The folded net with the weights of a file that this recipe wrote."""
    net = fold(Net())
    stored = {tensor.name: tensor for tensor in onnx.load(path).graph.initializer}
    if missing := [name for name in net.state_dict() if name not in stored]:
        raise SystemExit(f"{path} is not a LayoutNet of this recipe: it lacks {missing[0]}")
    net.load_state_dict(
        {name: torch.tensor(numpy_helper.to_array(stored[name])) for name in net.state_dict()}
    )
    return net
