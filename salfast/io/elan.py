"""ELAN's annotation files (EAF 3.0), as far as time-aligned annotations go."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree as xml

from salfast.errors import InputError
from salfast.io.files import AnyPath
from salfast.io.tables import read_bytes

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


def read_elan(path: AnyPath) -> Document:
    """An annotation that refers to another has that one's times."""
    try:
        root = xml.fromstring(read_bytes(path))
        media = root.findall("HEADER/MEDIA_DESCRIPTOR")
        origin = int(media[0].get("TIME_ORIGIN", 0)) if media else 0
        slots = {
            slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE")
            for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
        }
        by_id = {item.attrib["ANNOTATION_ID"]: item for item in root.iterfind("TIER/ANNOTATION/*")}
        annotations = []
        for tier in root.iterfind("TIER"):
            for item in tier.iterfind("ANNOTATION/*"):
                aligned = item
                for _ in range(20):
                    aligned = by_id.get(aligned.get("ANNOTATION_REF", ""), aligned)
                start, end = (slots[aligned.attrib[f"TIME_SLOT_REF{n}"]] for n in (1, 2))
                if start and end:  # subdivisions, such as words, need not be aligned
                    who, value = tier.get("ANNOTATOR", ""), item.findtext("ANNOTATION_VALUE") or ""
                    annotations.append(
                        Annotation(
                            tier.attrib["TIER_ID"],
                            who,
                            int(start) + origin,
                            int(end) + origin,
                            value.strip(),
                        )
                    )
    except InputError:
        raise
    except (xml.ParseError, KeyError, ValueError, LookupError) as error:
        raise InputError(path, f"not a readable ELAN file ({error})") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(path, "not an ELAN file")
    properties = {
        item.get("NAME", ""): item.text or "" for item in root.iterfind("HEADER/PROPERTY")
    }
    return Document([unquote(item.get("MEDIA_URL", "")) for item in media], properties, annotations)
