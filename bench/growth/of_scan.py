from cases import case


def recording(path, seconds):
    import clips

    clips.write(path, clips.moving(10 * seconds, seed=2027))
    return path


@case("`io.read_frames`", "s of video", 1, 30)
def read_frames(size, folder):
    from salfast import io

    path = recording(folder / "a.mp4", size)
    yield lambda: sum(1 for _ in io.read_frames(path))


@case("`salfast scan`", "s of video", 1, 30)
def scan(size, folder):
    yield ["scan", recording(folder / "a.mp4", size), "--out", "out"]
