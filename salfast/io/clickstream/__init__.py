"""Video clickstreams: who played, paused and sought where."""

from salfast.io.clickstream.reading import Clickstream, load_clickstream, read_clickstream

__all__ = ["Clickstream", "load_clickstream", "read_clickstream"]
