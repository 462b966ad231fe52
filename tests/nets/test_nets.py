import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from salfast.errors import DeviceError, InputError, OptionError
from salfast.io.images import images_under, read_image
from salfast.nets import ImageTypeNet, LayoutNet, Net, models, selfcheck, teach
from salfast.nets.image_types import OwnTypes

import toy_nets
from toy_nets import REGIONS, TYPES, page

BOXES = (0, 0, 320, 16, "menu"), (8, 40, 108, 140, "text"), (160, 32, 280, 112, "red")


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"shape": (1, 3, 192, 320)},
        {"shape": (4, 3, "h", "w")},
        {"shape": ("n", 192, 320, 3)},
        {"shape": ("n", "h", "w", 3), "bytes_in": True},
    ],
)
@pytest.mark.parametrize("scale", [1, 3])
def test_layout_by_hand(tmp_path, form, scale):
    path = toy_nets.nearest(tmp_path / "n.onnx", REGIONS, pool=4, area=320 * 192, **form)
    net, rgb = LayoutNet(path, [*REGIONS]), page(*BOXES).repeat(scale, 0).repeat(scale, 1)
    right = np.zeros((192, 320), np.uint8)
    right[:16], right[40:140, 8:108], right[32:112, 160:280] = 2, 4, 5
    np.testing.assert_array_equal(
        net.predict(rgb), right.repeat(scale, 0).repeat(scale, 1), strict=True
    )
    layout = net.analyse(rgb)
    np.testing.assert_allclose(layout.shares, np.bincount(right.ravel()) / right.size)
    assert (layout.boxes / scale).tolist() == [[160, 32, 280, 112]]
    np.testing.assert_array_equal(layout.labels, net.predict(Image.fromarray(rgb)))


@pytest.mark.parametrize("softmax", [False, True])
@pytest.mark.parametrize("batch", ["n", 1, 3])
def test_types_by_hand(tmp_path, softmax, batch):
    path = toy_nets.nearest(tmp_path / "n.onnx", TYPES, shape=(batch, 3, 8, 8), softmax=softmax)
    (tmp_path / "classes.txt").write_bytes(b"\xef\xbb\xbfred\r\n\r\ngreen \r\n")
    net = ImageTypeNet(path, tmp_path / "classes.txt")
    colours = [TYPES["red"], TYPES["green"], (188, 130, 0), TYPES["red"]] * 10
    images = [np.full((5 + i, 9, 3), colour, np.uint8) for i, colour in enumerate(colours)]
    assert net.predict(images[:2]) == ["red", "green"]
    odds = np.exp(
        -100 * (((np.array(colours)[:, None] - [*TYPES.values()]) / 255) ** 2).sum(axis=2)
    )
    np.testing.assert_allclose(net.predict_proba(images), odds / odds.sum(1)[:, None], atol=1e-4)
    assert net.predict_proba([]).shape == (0, 2)


def test_a_description_normalises_the_input(tmp_path):
    path = toy_nets.nearest(tmp_path / "n.onnx", {"0": (0, 0, 0), "1": (255, 255, 255)})
    grey = [np.full((4, 4, 3), 100, np.uint8)]
    assert ImageTypeNet(path, ["0", "1"]).predict(grey) == ["0"]
    described = {"classes": ["0", "1"], "mean": [0.2] * 3, "std": 0.2}
    (tmp_path / "net.json").write_text(json.dumps(described))
    assert ImageTypeNet(path, tmp_path / "net.json").predict(grey) == ["1"]


def test_bad_nets_are_named(tmp_path):
    path = toy_nets.nearest(tmp_path / "n.onnx", TYPES)
    huge = toy_nets.nearest(tmp_path / "huge.onnx", TYPES, shape=(1, 3, 10**5, 10**5))
    broken = toy_nets.nearest(tmp_path / "nan.onnx", TYPES | {"red": (np.nan,) * 3})
    (tmp_path / "junk.onnx").write_bytes(b"not a net")
    (tmp_path / "bad.json").write_text('{"classes": ["a", "b"], "std": 0}')
    for call, message in [
        (lambda: Net(tmp_path / "junk.onnx"), r"junk\.onnx: not an ONNX net"),
        (lambda: Net(tmp_path / "none.onnx"), r"none\.onnx: no such file"),
        (lambda: ImageTypeNet(path, ["\xfc b", "u\u0308\xa0b"]), "'\xfc b' is listed twice"),
        (lambda: Net(huge), "over the limit of"),
        (lambda: ImageTypeNet(broken, [*"ab"]).predict([page()]), "scores are not numbers"),
        (lambda: ImageTypeNet(path, tmp_path / "bad.json"), r"bad\.json: .*positive"),
        (lambda: ImageTypeNet(path, [*"abc"]).predict([page()]), r"each of 3 classes, .*\(1, 2\)"),
        (lambda: LayoutNet(path, [*"ab"]).predict(page()), "a score for each pixel"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(OptionError, match="give a class list"):
        ImageTypeNet(path)
    with pytest.raises(DeviceError, match="cuda:99"):
        LayoutNet(device="cuda:99")


@pytest.mark.parametrize("rgb", [page()[..., 0], page()[:0], page() / 255, "page.png"])
def test_bad_pictures(rgb):
    with pytest.raises((TypeError, ValueError), match="rgb: expected"):
        LayoutNet().predict(rgb)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (2400, 1080), (181, 321)])
def test_the_shipped_layout_net_takes_any_shape(shape):
    labels = LayoutNet().predict(np.full((*shape, 3), 255, np.uint8))
    assert (labels.shape, labels.dtype) == (shape, np.uint8)
    assert (labels == 0).mean() > 0.97


def test_the_shipped_nets_are_the_pinned_ones():
    for model in (models()["layout"], models()["image-types"]):
        assert model.state() == "ready"
        assert model.path().stat().st_size == model.size < 10e6
    assert LayoutNet().classes == tuple(REGIONS)
    assert selfcheck.problem() is None


def test_image_types_of_real_images(data):
    folders = {"indoor": "indoor_photo", "outdoor": "outdoor_photo", "map": "map"}
    folders |= {"chart": "information_visualisation", "diagram": "technical_drawing"}
    net = ImageTypeNet()
    right = [
        found == name
        for folder, name in folders.items()
        for found in net.predict([read_image(f) for f in images_under(data / "images" / folder)])
    ]
    assert len(right) == 125
    assert np.mean(right) >= 0.87


def test_teaching(data, tmp_path, caplog):
    names = ["elephant", "ferry", "pizza", "sunflower"]
    files = {name: images_under(data / "images" / name) for name in names}
    for name in names:
        (tmp_path / "examples" / name).mkdir(parents=True)
        for file in files[name][:8]:
            (tmp_path / "examples" / name / file.name.upper()).write_bytes(file.read_bytes())
    (tmp_path / "examples/pizza/broken.png").write_bytes(b"\x89PNG")
    types = teach(tmp_path / "examples", tmp_path / "types.npz")
    assert "broken.png: not an image" in caplog.text
    assert (types.classes, types.examples) == (names, [8] * 4)
    net = ImageTypeNet(tmp_path / "types.npz")
    for name in names:
        assert net.predict([read_image(file) for file in files[name][8:]]).count(name) >= 14
    assert zipfile.ZipFile(tmp_path / "types.npz").namelist() == [
        "json.npy",
        "weights.npy",
        "bias.npy",
    ]


def test_teaching_two_classes_and_too_few(tmp_path):
    rng = np.random.default_rng(0)
    kinds = {"flat": lambda: np.full((64, 64, 3), rng.integers(0, 256, 3), np.uint8)}
    kinds["noise"] = lambda: rng.integers(0, 256, (64, 64, 3), np.uint8)
    for name, make in kinds.items():
        (tmp_path / name).mkdir()
        for number in range(4):
            Image.fromarray(make()).save(tmp_path / name / f"{number}.png")
    types = teach(tmp_path)
    assert ImageTypeNet(types).predict([make() for make in kinds.values()]) == [*kinds]
    with pytest.raises(InputError, match="another version of the net"):
        ImageTypeNet(OwnTypes(**vars(types) | {"net": "0"}))
    for number in range(3):
        (tmp_path / f"flat/{number}.png").write_bytes((tmp_path / "flat/3.png").read_bytes())
    with pytest.raises(InputError, match=r"flat: a class needs at least 3 .* has 1"):
        teach(tmp_path)


def test_taught_types_of_format_1():
    net = ImageTypeNet(Path(__file__).parents[1] / "samples" / "image-types-1.npz")
    noise = np.random.default_rng(1).integers(0, 256, (64, 64, 3), np.uint8)
    assert net.predict([noise, page()]) == ["noise", "flat"]


def test_onnx_runtime_reports_nothing_and_leaves_the_home_folder_alone(tmp_path):
    """With its telemetry on, it stores an id for the device under the home folder."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    code = "import salfast; salfast.nets.ImageTypeNet()"
    subprocess.run(
        [sys.executable, "-c", code], env=environment | {"HOME": str(tmp_path)}, check=True
    )
    assert list(tmp_path.iterdir()) == []


def test_weights_in_another_file_are_refused_even_beside_the_net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(models()["layout"].path()), "a.onnx", save_as_external_data=True)
    with pytest.raises(InputError, match=r"a\.onnx: not an ONNX net in one file"):
        Net("a.onnx")
