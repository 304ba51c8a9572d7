"""Write the 10,000 test images of Fashion-MNIST as LABEL/NAME.png, from Debian's package dataset-fashion-mnist.

    python examples/fashion_mnist.py fashion && warmset push default/fashion fashion

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, under the MIT licence.
"""

import gzip
import io
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

PACKAGE = Path("/usr/share/datasets/fashion-mnist")


def images() -> Iterator[tuple[str, bytes]]:
    labels = gzip.decompress((PACKAGE / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    packed = gzip.decompress((PACKAGE / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    for number, (pixels,) in enumerate(struct.iter_unpack("784s", packed)):
        Image.frombytes("L", (28, 28), pixels).save(png := io.BytesIO(), "PNG")
        yield f"{labels[number]}/{number:05}.png", png.getvalue()


if __name__ == "__main__":
    for path, data in images():
        (file := Path(sys.argv[1], path)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
