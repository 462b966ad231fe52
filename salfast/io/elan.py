"""ELAN's annotation files (EAF 3.0), as far as time-aligned annotations go."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree as xml

from salfast.errors import InputError
from salfast.io.files import AnyPath, stat_input
from salfast.io.tables import check_bytes, opened

MAX_BYTES, MAX_TIME = 50 << 20, 10**13
_DEEPEST_TIER = 20
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


class Annotation(NamedTuple):
    tier: str
    annotator: str
    start: int
    """In milliseconds of the media file."""
    end: int
    value: str


class Document(NamedTuple):
    media: list[str]
    """Videos first."""
    properties: dict[str, str]
    annotations: list[Annotation]


def to_bytes(media: Path, properties: dict[str, str], annotations: Iterable[Annotation]) -> bytes:
    """Annotations of one tier may not overlap, so those that do go to "tier #2" and so on."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = xml.Element(
        "ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0"
    )
    header = xml.SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    kind = {".mp4": "video/mp4", ".mpg": "video/mpeg"}.get(media.suffix.lower(), "video/*")
    xml.SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=media.as_uri(), MIME_TYPE=kind)
    for name, value in properties.items():
        xml.SubElement(header, "PROPERTY", NAME=name).text = value
    ordered = sorted(annotations, key=lambda item: (item.tier, item.start, item.end))
    edges = sorted(
        (time, number, side)
        for number, a in enumerate(ordered)
        for side, time in enumerate((a.start, a.end))
    )
    order, slots = xml.SubElement(root, "TIME_ORDER"), dict[tuple[int, int], str]()
    for time, number, side in edges:
        slots[number, side] = f"ts{len(slots) + 1}"
        xml.SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slots[number, side], TIME_VALUE=str(time))
    tiers: dict[str, xml.Element] = {}
    free: dict[str, int] = {}
    for number, item in enumerate(ordered):
        name, level = item.tier, 1
        while free.get(name, 0) > item.start:
            level += 1
            name = f"{item.tier} #{level}"
        if name not in tiers:
            tiers[name] = xml.SubElement(
                root,
                "TIER",
                LINGUISTIC_TYPE_REF="default-lt",
                TIER_ID=name,
                ANNOTATOR=item.annotator,
            )
        free[name] = item.end
        ends = {f"TIME_SLOT_REF{side + 1}": slots[number, side] for side in (0, 1)}
        aligned = xml.SubElement(
            xml.SubElement(tiers[name], "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            ends,
            ANNOTATION_ID=f"a{number + 1}",
        )
        xml.SubElement(aligned, "ANNOTATION_VALUE").text = item.value
    xml.SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    xml.indent(root)
    return bytes(xml.tostring(root, "UTF-8", xml_declaration=True))


class _Plain(xml.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("it has a document type, whose entities could fill the memory")


def read_elan(path: AnyPath) -> Document:
    """An annotation that refers to another has that one's times."""
    check_bytes(path, stat_input(path).st_size, MAX_BYTES)
    with opened(path) as file:
        try:
            return _document(xml.parse(file, xml.XMLParser(target=_Plain())).getroot())
        except KeyError as error:
            raise InputError(path, f"not a readable ELAN file: it lacks {error!s:.80}") from None
        except (xml.ParseError, ValueError, LookupError) as error:
            raise InputError(path, f"not a readable ELAN file: {error!s:.160}") from None


def _document(root: xml.Element) -> Document:
    if root.tag != "ANNOTATION_DOCUMENT":
        raise ValueError(f"it holds {root.tag!r}")
    media = root.findall("HEADER/MEDIA_DESCRIPTOR")
    media.sort(key=lambda item: item.get("MIME_TYPE", "").startswith("audio"))
    origin = _time(media[0].get("TIME_ORIGIN") or "0") if media else 0
    slots = {
        slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE")
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    by_id = {item.attrib["ANNOTATION_ID"]: item for item in root.iterfind("TIER/ANNOTATION/*")}
    annotations = []
    for tier in root.iterfind("TIER"):
        name, who = tier.attrib["TIER_ID"], tier.get("ANNOTATOR", "")
        for item in tier.iterfind("ANNOTATION/*"):
            aligned, depth = item, 0
            while (parent := aligned.get("ANNOTATION_REF")) and depth < _DEEPEST_TIER:
                aligned, depth = by_id[parent], depth + 1
            start, end = (slots[aligned.attrib[f"TIME_SLOT_REF{n}"]] for n in (1, 2))
            if start and end:  # subdivisions, such as words, need not be aligned
                times = _time(start) + origin, _time(end) + origin
                value = item.findtext("ANNOTATION_VALUE", "").strip()
                annotations.append(Annotation(name, who, *times, value))
    properties = {
        item.get("NAME", ""): item.text or "" for item in root.iterfind("HEADER/PROPERTY")
    }
    return Document([unquote(item.get("MEDIA_URL", "")) for item in media], properties, annotations)


def _time(text: str) -> int:
    if abs(time := int(text)) > MAX_TIME:
        raise ValueError(f"{text:.30} is no time in a recording")
    return time
