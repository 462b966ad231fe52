import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageEnhance

from salfast import io
from salfast.errors import InputError, OptionError
from salfast.imagesearch import (
    Collection,
    Search,
    compare_systems,
    descriptors,
    engine,
    index,
    indexing,
    parts,
)
from salfast.scan import scan

import toy_nets


@pytest.fixture
def images(pictures, tmp_path):
    return shutil.copytree(pictures / "images/bars", tmp_path / "images")


def test_only_what_changed_is_read_and_bad_files_are_listed(images, out):
    (images / "cut.JPG").write_bytes((images / "00.jpg").read_bytes()[:900])
    (images / "phone.heic").write_text("not read")
    (images / "empty.png").touch()
    (images / "notes.txt").write_text("other")
    first = index(images, out)
    assert (len(first.done), first.other_files) == (20, 1)
    assert dict(io.read_results(out, "unreadable").rows()) == first.failed
    assert sorted(first.failed) == ["cut.JPG", "empty.png", "phone.heic"]
    before, search = Collection(out), Search(out).pick("05.jpg").pick("07.jpg")

    old = before.thumbnail("05.jpg")
    shutil.copy(images / "02.jpg", images / "cut.JPG")
    (images / "05.jpg").unlink()
    second = index(images.rename(images.with_name("moved")), out)
    assert (second.done, len(second.skipped)) == (["cut.JPG"], 19)
    after = Collection(out)
    assert isinstance(after.index.vectors.base, np.memmap)
    np.testing.assert_array_equal(
        after.index.vectors[after.row("cut.JPG")], before.index.vectors[2]
    )
    assert after.thumbnail("07.jpg") == before.thumbnail("07.jpg")
    assert not any(old in path.read_bytes() for path in out.glob("parts/*.jpegs"))
    assert after.file("07.jpg").is_file()
    assert "05.jpg" not in Search(after, id=search.id).start().state.shown


def test_status_and_progress_count_the_images_that_are_there(images, out):
    seen = []
    index(images, out, progress=seen.append)
    assert (seen[-1].finished, seen[-1].total) == (20, 20)
    (images / "05.jpg").unlink()
    index(images, out)
    assert indexing.counts(Collection(out).folder) == (19, 19, {})
    next(out.glob("results/*/*/codes.npy")).write_bytes(b"")
    with pytest.raises(InputError, match="is damaged: delete it"):
        Collection(out)


@pytest.mark.skipif(sys.platform != "linux", reason="file names must be Unicode")
def test_latin_1_in_file_names_and_in_a_table(images, out, tmp_path):
    (folder := images / os.fsdecode(b"\xe9t\xe9")).mkdir()
    original = (images / "00.jpg").rename(folder / os.fsdecode(b"caf\xe9.jpg"))
    (images / "01.jpg").rename(images / "noël.jpg")
    index(images, out)
    with zipfile.ZipFile(Search(out).save(r"\xe9t\xe9/caf\xe9.jpg").export(out / "a.zip")) as found:
        assert found.read("images/%xe9t%xe9/caf%xe9.jpg") == original.read_bytes()
    (tmp_path / "v.csv").write_text("image,a\nnoël.jpg,1", "latin-1")
    index(images, out, vectors=tmp_path / "v.csv", encoding="latin-1")
    assert Collection(out).names.to_list() == ["noël.jpg"]


def test_shards_workers_and_an_interrupted_run_agree(pictures, out, monkeypatch):
    monkeypatch.setattr(indexing, "_CHUNK", 25)
    assert index(pictures / "images", out, shard="1/2", workers=1).report is None
    with pytest.raises(InputError, match="unfinished"):
        Collection(out)
    next(out.glob("parts/*-*.parquet")).unlink()  # as if killed before its commit
    assert index(pictures / "images", out, shard="0/2").report is None
    assert 0 < len(index(pictures / "images", out).done) <= 25
    found, right = Collection(out), Collection(pictures / "index")
    assert found.names.to_list() == right.names.to_list()
    np.testing.assert_allclose(found.index.vectors, right.index.vectors, atol=1e-6)


def test_an_image_that_kills_its_worker_fails_alone(images, out, monkeypatch):
    real = parts.make_part

    def deadly(folder, embedder, settings, chunk, *rest):
        if any(item.name == "03.jpg" for item in chunk.items):
            os._exit(7)
        from salfast.imagesearch.parts import make_part

        return make_part(folder, embedder, settings, chunk, *rest)

    monkeypatch.setattr(indexing, "_CHUNK", 10)
    monkeypatch.setattr(parts, "make_part", deadly)
    assert index(images, out).failed == {"03.jpg": "its worker died (exit status 7)"}
    monkeypatch.setattr(parts, "make_part", real)
    assert index(images, out).done == ["03.jpg"]


@pytest.mark.parametrize("form", ["npy", "csv", "parquet"])
def test_own_vectors(images, out, tmp_path, form):
    names = [f"{n:02d}.jpg" for n in range(19, 0, -1)]
    vectors, path = np.c_[19:0:-1, np.full(19, 0.5)], tmp_path / f"v.{form}"
    if form == "npy":
        np.save(path, vectors)
        (tmp_path / "names.txt").write_text(
            "\r\n".join(f"images\\{name.upper()}" for name in names)
        )
    elif form == "csv":
        path.write_text(
            "id;File;a;b\n"
            + "".join(
                f"{i};{n};{v[0]:g};0,5\n"
                for i, (n, v) in enumerate(zip(names, vectors, strict=True))
            )
        )
    else:
        pl.DataFrame({"image": names, "embedding": vectors}).write_parquet(path)
    outcome = index(
        images, out, vectors=path, rows=tmp_path / "names.txt" if form == "npy" else None
    )
    assert outcome.failed == {"00.jpg": "it has no vector"}
    np.testing.assert_array_equal(Collection(out).index.vectors, vectors[::-1])
    with pytest.raises(OptionError, match="your own vectors"):
        Search(out).upload(images / "00.jpg")


def test_bad_vectors(images, out, tmp_path):
    for text, cause in {
        "00.jpg,1\n01.jpg,x": "row 3: 'x' in 'a' is not a number",
        "00.jpg,1\n01.jpg,1e300": "'01.jpg' has a cell",
        "00.jpg,": "no numbers",
        "a.jpg,1": "none of its names",
        "00.jpg,1\n00,2": "twice",
    }.items():
        (tmp_path / "v.csv").write_text(f"image,a\n{text}")
        with pytest.raises(InputError, match=f"v.csv: .*{cause}"):
            index(images, out, vectors=tmp_path / "v.csv")
    for cells in ([[1.0], [1.0, 2.0]], [["a"], ["b"]], [[1.0], None], [{"a": 1}] * 2, [[], []]):
        pl.DataFrame({"image": ["00", "01"], "v": cells}).write_parquet(tmp_path / "v.parquet")
        with pytest.raises(InputError, match=r"v\.parquet"):
            index(images, out, vectors=tmp_path / "v.parquet")


def test_another_model(images, out, tmp_path):
    model = toy_nets.nearest(tmp_path / "toy.onnx", toy_nets.REGIONS, pool=4)
    index(images, out)
    search = Search(out, "goal").upload(images / "04.jpg")
    assert len(index(images, out, model=model).done) == 20
    assert Collection(out).index.vectors.shape[1] == 6 + 3 * 72
    assert Search(out, id=search.id).start().state.shown[0] == "04.jpg"


def test_key_frames_of_a_scan(archive, out, tmp_path):
    scan(archive, tmp_path / "scan", workers=1)
    command = [
        sys.executable,
        "-m",
        "salfast",
        "images",
        "index",
        tmp_path / "scan",
        "--out",
        out,
        "--json",
    ]
    done = json.loads(subprocess.check_output(command))["done"]
    frames = io.read_results(tmp_path / "scan", "key_frames")
    assert len(done) == len(frames)
    assert done[0] == f"ann/screen.mp4 at {frames['time'][0]:.3f} s.jpg"
    assert Collection(out).thumbnail(done[0]) == frames["jpeg"][0]


def test_descriptors_by_hand():
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, np.arange(64) // 8 % 2 == 0] = 255, 0, 0
    found = {name: vector**2 for name, vector in descriptors.describe(stripes).items()}
    assert found["colour"].reshape(6, 3, 4)[[0, 0], [0, 2], [0, 3]] == pytest.approx([0.5, 0.5])
    assert found["shape"].reshape(9, 8)[:, 0].sum() == pytest.approx(1, abs=1e-3)
    across, down = found["texture"].reshape(2, -1)
    assert (np.count_nonzero(across), np.count_nonzero(down)) == (3, 2)


def test_real_images_and_their_copies(data, tmp_path, out):
    images = shutil.copytree(data / "images", tmp_path / "images", copy_function=shutil.copyfile)
    images.chmod(0o755)
    (images / "copies").mkdir()
    for original in sorted(images.glob("*/*_00.jpg")):
        picture = Image.open(original)
        ImageEnhance.Brightness(picture.resize([side * 9 // 10 for side in picture.size])).enhance(
            1.05
        ).save(images / "copies" / original.name, quality=70)
    index(images, out)
    collection = Collection(out)
    vectors = collection.index.vectors * np.sqrt(collection.index.gamma / 2)
    copies = np.flatnonzero(collection.names.str.starts_with("copies/"))
    apart = ((vectors[:, None] - vectors) ** 2).sum(axis=2) + 9 * np.eye(len(vectors))
    others = np.delete(np.delete(apart, copies, 0), copies, 1).min(axis=1)
    print(np.sort(apart[copies].min(axis=1)).round(3), np.sort(others)[:30].round(3))
    assert (apart[copies].min(axis=1) < engine.DUPLICATE).mean() > 0.8
    assert (others < engine.DUPLICATE).mean() < 0.02


def test_the_simulated_searcher(collection, browse):
    found = compare_systems(collection.folder.path, queries=1)
    precision = {row[:3]: row[3] for row in found.table.rows()}
    assert found.chance == pytest.approx(19 / 80)
    assert precision["goal", "svm", 0] == precision["customised", "euclidean", 0] > 2 * found.chance
    assert precision["goal", "svm", 60] == pytest.approx(19 / 20)
    assert precision["strategy", "svm", 40] > 0.7
    assert browse(found.report).locator("tbody tr").count() == 18
