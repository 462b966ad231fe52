import csv
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from PIL import Image

from salfast import io
from salfast.errors import InputError, OutputError
from salfast.io.images import read_image
from salfast.screen import check_layout, sample_frames

import toy_nets
from toy_nets import page


def rect(x, y, width, height):
    return {"name": "rect", "x": x, "y": y, "width": width, "height": height}


# The net finds text on the left half of both frames, and in the second an image of 80x48.
LABELS = {
    "a.png": [(rect(0, 0, 160, 96), "Text")],
    "b.png": [
        (rect(200, 0, 80, 48), "Images/Frames"),
        (
            {"name": "polygon", "all_points_x": [0, 320, 320, 0], "all_points_y": [0, 0, 192, 192]},
            "text",
        ),
    ],
    "c.png": [],
}


def saved(path, labels, form="project"):
    if form == "csv":
        with open(path := path.with_suffix(".csv"), "w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(
                ["#filename", "file_size", "region_shape_attributes", "region_attributes"]
            )
            for name, regions in labels.items():
                cells = [[json.dumps(shape), json.dumps({"kind": kind})] for shape, kind in regions]
                rows.writerows([name, 1, *two] for two in cells or [["{}", "{}"]])
        return path
    images = {}
    for name, found in labels.items():
        regions = [
            {
                "shape_attributes": shape,
                "region_attributes": {
                    "class": {kind: True} if form == "boxes" else kind,
                    "note": "",
                },
            }
            for shape, kind in found
        ]
        images[f"{name}123"] = {
            "filename": name,
            "regions": dict(enumerate(regions)) if form == "1" else regions,
        }
    path.write_text(json.dumps({"_via_img_metadata": images} if form == "project" else images))
    return path


@pytest.fixture
def net(tmp_path):
    text = 0, 0, 160, 192, "text"
    Image.fromarray(page(text)).save(tmp_path / "a.png")
    Image.fromarray(page(text, (200, 0, 280, 48, "red"))).save(tmp_path / "b.png")
    return toy_nets.both(tmp_path)["layout_net"]


@pytest.mark.parametrize("form", ["project", "export", "1", "boxes", "csv"])
def test_scores_by_hand(tmp_path, net, form):
    found = check_layout(tmp_path, saved(tmp_path / "via.json", LABELS, form), layout_net=net)
    rows = found.classes.rows_by_key("class", named=True, unique=True)
    assert rows["text"]["iou"] == pytest.approx((1 / 4 + 1 / 2) / (1 / 2 + 15 / 16))
    assert rows["text"]["share_error"] == pytest.approx((1 / 4 + 7 / 16) / 2)
    assert (rows["image"]["iou"], rows["image"]["share_error"], rows["menu"]["iou"]) == (1, 0, None)
    assert found.mean_iou == pytest.approx(found.classes["iou"].mean())
    assert found.baseline == pytest.approx(3 / 8 / 3)
    assert (found.frames, found.unlabelled) == (2, ["c.png"])
    assert json.loads((tmp_path / "masks/b.json").read_text()) == [[200, 0, 280, 48]]
    assert (np.asarray(Image.open(tmp_path / "masks/b.png")) == 5).sum() == 80 * 48


def test_round_regions(tmp_path, net):
    ellipse = {"name": "ellipse", "cx": 160, "cy": 96, "rx": 80, "ry": 30, "theta": np.pi / 2}
    check_layout(
        tmp_path, saved(tmp_path / "via.json", {"a.png": [(ellipse, "image")]}), layout_net=net
    )
    assert json.loads((tmp_path / "masks/a.json").read_text()) == [[130, 16, 190, 176]]
    area = np.count_nonzero(Image.open(tmp_path / "masks/a.png"))
    assert area == pytest.approx(np.pi * 80 * 30, rel=0.03)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (
            {"a.png": [(rect(0, 0, 9, 9), "advert")]},
            r"region 1 of 'a\.png' is labelled \['advert'\]",
        ),
        ({"a.png": [({"name": "point", "cx": 1, "cy": 1}, "text")]}, "encloses nothing"),
        ({"a.png": [({"name": "rect"}, "text")]}, "not labels of the VGG"),
        ({"a.png": []}, "no frame has a region"),
        ({"../gone.png": [(rect(0, 0, 9, 9), "text")]}, r"gone\.png: no such file"),
    ],
)
def test_bad_labels(tmp_path, net, labels, cause):
    with pytest.raises(InputError, match=cause):
        check_layout(tmp_path, saved(tmp_path / "via.json", labels), layout_net=net)


def test_from_a_sample_to_scores(run, study, out, tmp_path):
    run(study, timeline=study / "timeline.csv", blacklist="google", crop="0,0,320,96")
    files = sample_frames(out, frames := tmp_path / "frames", count=15)
    times = pl.read_csv(frames / "frames.csv")["time"]
    assert len(set(times)) == 15
    assert not set(times) & {0, 1, 2, 3, 11, 12, 13}
    shown = dict(io.read_frames(study / "p1.mp4", 1))
    for file, time in zip(files, times, strict=True):
        np.testing.assert_array_equal(read_image(file), shown[time][:96])
    with pytest.raises(OutputError, match="not empty"):
        sample_frames(out, frames)

    project = json.loads((frames / "via_project.json").read_text())
    region = {"shape_attributes": rect(0, 0, 160, 96), "region_attributes": {"class": "text"}}
    project["_via_img_metadata"]["frame-0001.png-1"]["regions"].append(region)
    (frames / "done.json").write_text(json.dumps(project))
    command = [
        "models",
        "check",
        frames,
        frames / "done.json",
        "--layout-net",
        tmp_path / "layout.onnx",
    ]
    text = subprocess.check_output([sys.executable, "-m", "salfast", *command], text=True)
    assert "text                   1.00        50.0%" in text
    assert "on 1 frame;" in text
    assert "interval" not in text
    assert "14 frames without any region" in text
