"""Unpack the sites of sites.tsv, and collect the pictures that generated pages show."""

import argparse
import csv
import hashlib
import random
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

# Debian packages, none of them a test site, and the most pictures to take from each.
PICTURES = {"lomiri-wallpapers-16.04": 50, "mate-backgrounds": 50, "palapeli-data": 50}
PICTURES |= {"plasma-workspace-wallpapers": 40, "python-sklearn-doc": 70, "maxima-doc": 20}
PICTURES |= {"python-skimage-doc": 40, "python-astropy-doc": 20, "povray-doc": 50}
STYLE_SHEETS = {"debian-reference-ja": "debian-reference-common"}


@dataclass(frozen=True)
class Site:
    name: str
    source: str
    split: str
    weight: int
    pattern: str

    @property
    def swap_photos(self):
        """Whether its photos are blurred stand-ins, to be replaced by real ones."""
        return self.name == "html5up"

    def pages(self, work):
        found = (work / "sites" / self.name).glob(self.pattern)
        return sorted(path for path in found if path.is_file() and path.stat().st_size < 400_000)


def read_sites():
    with Path(__file__).with_name("sites.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [Site(**row | {"weight": int(row["weight"])}) for row in rows]


def unpack(name, source, folder):
    kind, _, detail = source.partition(" ")
    if kind == "folder":
        raise SystemExit(f"Put the files of {detail} in {folder}")
    with tempfile.TemporaryDirectory() as scratch:
        get = (
            ["npm", "pack", f"{name}@{detail}"] if kind == "npm" else ["apt-get", "download", name]
        )
        subprocess.run(get, cwd=scratch, check=True, capture_output=True)
        (archive,) = Path(scratch).iterdir()
        folder.mkdir(parents=True, exist_ok=True)
        tar = ["tar", "xzf", archive, "--strip-components=1", "-C", folder]
        subprocess.run(tar if kind == "npm" else ["dpkg-deb", "-x", archive, folder], check=True)


def add_pictures(folder, most, work):
    """Store small copies. One in ten is kept for the held-out pages."""
    paths = [p for p in sorted(folder.rglob("*")) if p.suffix in (".jpg", ".png") and p.is_file()]
    paths = [path for path in paths if path.stat().st_size > 6000]
    for path in random.Random(0).sample(paths, min(most, len(paths))):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        target = work / "pictures" / ("train" if int(digest, 16) % 10 else "test") / f"{digest}.jpg"
        if target.exists():
            continue
        with Image.open(path) as picture:
            picture.thumbnail((900, 900))
            flat = Image.alpha_composite(
                Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
            )
        if min(flat.size) >= 150:
            target.parent.mkdir(parents=True, exist_ok=True)
            flat.convert("RGB").save(target, quality=88)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pictures", type=Path, nargs="*", default=[], help="folders of more")
    parser.add_argument("--most", type=int, default=1000, help="pictures to take from each")
    args = parser.parse_args()
    sources = dict.fromkeys(PICTURES, "debian") | {site.name: site.source for site in read_sites()}
    for name, source in sources.items():
        folder = args.work / "sites" / name
        if not folder.exists():
            unpack(name, source, folder)
            if name in STYLE_SHEETS:
                unpack(STYLE_SHEETS[name], source, folder)
        if name.startswith("startbootstrap"):  # their stand-in pictures come from a web service
            for page in folder.rglob("*.html"):
                page.write_text(page.read_text().replace("https://dummyimage.com/", "/picture/"))
    for name, most in PICTURES.items():
        add_pictures(args.work / "sites" / name, most, args.work)
    for folder in args.pictures:
        add_pictures(folder, args.most, args.work)


if __name__ == "__main__":
    main()
