"""Small datasets whose samples have several files, or a row in a table."""

import io

from PIL import Image


def png(shade, edge=8):
    Image.new("RGB", (edge, edge), (shade % 256, shade // 256 % 256 * 40, 200 - shade % 200)).save(
        file := io.BytesIO(), "PNG"
    )
    return file.getvalue()


def scan_rows(count=200):
    """Each patient has five scans, and one scan in five shows a rare class."""
    return [
        (f"scans/{n:03}.png", f"p{n // 5:02}", "rare" if n % 5 == 0 else "common", f"{n / 10:.2f}")
        for n in range(count)
    ]


def csv_of(rows, header="file_name,patient,label,size"):
    return "".join(f"{line}\n" for line in [header, *map(",".join, rows)]).encode()


def scans(count=200):
    rows = scan_rows(count)
    files = {row[0]: png(n) for n, row in enumerate(rows)}
    return files | {
        "metadata.csv": csv_of(rows),
        "README.md": b"# Scans\n\n![One scan](scans/001.png) [The table](metadata.csv)",
    }


def detection(count=100):
    files = {f"images/train/{n}.jpg": b"image %d" % n for n in range(count)}
    return files | {f"labels/train/{n}.txt": b"label %d" % n for n in range(count)}
