import shutil

import numpy as np
import pytest
from PIL import Image

from salfast.imagesearch import Collection, index, simulate


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Simulated images in a folder for each of four kinds, and their index beside them."""
    folder = tmp_path_factory.mktemp("pictures")
    simulate.write_images(folder / "images", 20)
    Image.fromarray(np.zeros((9, 9, 3), np.uint8)).save(folder / "images/=<b onclick=x>&'\".png")
    assert not index(folder / "images", folder / "index").failed
    return folder


@pytest.fixture
def collection(pictures, out):
    return Collection(shutil.copytree(pictures / "index", out))
