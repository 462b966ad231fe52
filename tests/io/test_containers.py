"""The parsers of containers and packets that are salfast's own, on bytes that look nearly right."""

from hypothesis import given, settings
from hypothesis import strategies as st

from salfast.io.video import integrity, nal

WORDS = [
    *(b"ftyp", b"moov", b"moof", b"mdat", b"RIFF", b"FLV\1\5", b"\0\0\0\x08", b"\0\0\0\x10"),
    *(b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\xa3", b"\x80", b"\x09"),
    *(b"\0" * 4, b"\0\0\0\1", b"\0\0\1", b"\xff" * 4, b"\xff" * 8, b"\x7f" + b"\xff" * 7),
]
CONTENT = st.lists(st.sampled_from(WORDS) | st.binary(max_size=5), max_size=25).map(b"".join)


@settings(max_examples=400)
@given(CONTENT)
def test_any_file_has_a_condition(tmp_path, content):
    (path := tmp_path / "a").write_bytes(content)
    for kind in ("asf", "avi", "flv", "gif", "matroska", "mov", "mpegts"):
        assert integrity.condition_of(path, kind) in ("whole", "cut off", "damaged", "unknown")
    assert 0 <= (integrity.indexed_length(path) or 0) <= len(content)


@settings(max_examples=400)
@given(CONTENT, st.booleans(), st.none() | CONTENT.map(lambda rest: b"\1" + rest))
def test_any_packet_is_described(packet, hevc, extradata):
    picture = nal.describe(memoryview(packet), hevc, extradata)
    assert -1 <= picture.layer <= 6
    assert len(picture.parameter_sets) <= len(packet)
