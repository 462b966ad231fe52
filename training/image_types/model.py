"""ImageTypeNet: a frozen ImageNet MobileNet, and a small head on the means of all its stages."""

import timm
import torch
from torch import nn

BACKBONE = "mobilenetv3_large_100.ra_in1k"
EMBEDDING = 1280


class Features(nn.Module):
    """Pixels in 0..1 → each stage's channel means, with the ImageNet embedding last.

    The early stages hold the strokes and textures that tell kinds of graphics apart.
    """

    def __init__(self):
        super().__init__()
        self.net = timm.create_model(BACKBONE, pretrained=True, num_classes=0)
        for name in "mean", "std":
            values = torch.tensor(self.net.pretrained_cfg[name])
            self.register_buffer(name, values.view(1, 3, 1, 1))

    def forward(self, pixels):
        maps, means = self.net.bn1(self.net.conv_stem((pixels - self.mean) / self.std)), []
        for stage in self.net.blocks:
            maps = stage(maps)
            means.append(maps.mean((2, 3)))
        return torch.cat([*means, self.net.forward_head(maps)], 1)


class Head(nn.Module):
    def __init__(self, features, classes, hidden=192, dropout=0.5):
        super().__init__()
        self.register_buffer("centre", features.mean(0))
        # The floor keeps a nearly constant channel from magnifying fp16's rounding.
        self.register_buffer("scale", 1 / features.std(0).clamp(min=0.1))
        self.layers = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(features.shape[1], hidden),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(hidden, classes),
        )

    def forward(self, features):
        return self.layers((features - self.centre) * self.scale)


class ImageTypeNet(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.features, self.head = Features(), head

    def forward(self, pixels):
        features = self.features(pixels)
        return self.head(features), features[:, -EMBEDDING:]
