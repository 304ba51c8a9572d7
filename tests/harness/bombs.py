"""Small files that stand for far more than a process should hold."""

import io
import struct
import tarfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def _parquet(column, **options):
    options |= {"compression": "zstd", "store_schema": False, "write_statistics": False}
    pq.write_table(pa.table({"a": column}), packed := io.BytesIO(), **options)
    return packed.getvalue()


def shared_value():
    return _parquet(pa.DictionaryArray.from_arrays([0] * 10, ["x" * 100_000_000]), dictionary_pagesize_limit=2**30)


def huge_page():
    return _parquet(["x" * 200_000_000], use_dictionary=False)


def long_list():
    return _parquet(pa.ListArray.from_arrays([0, 20_000_000], np.zeros(20_000_000)))


def run_of_nulls():
    return _parquet(pa.ListArray.from_arrays([0, 50_000_000], pa.nulls(50_000_000, pa.int8())))


def huge_footer():
    """Thrift for one row group that claims 999,999 columns."""
    footer = b"\x49\x1c\x19\xfc\xbf\x84\x3d" + bytes(1_000_000)
    return b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"


def sparse_maps():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for number in range(4):
            (member := tarfile.TarInfo(str(number))).pax_headers = {"GNU.sparse.map": "999," * 3_900_001 + "1"}
            archive.addfile(member)
    return packed.getvalue()


def png(edge, *, bits=8, colour=6):
    """Colour 6 is RGBA, and 0 is grey."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    packer, row = zlib.compressobj(1), bytes(1 + edge * bits // 8 * (4 if colour else 1))
    pixels = b"".join(packer.compress(row) for _ in range(edge)) + packer.flush()
    header = struct.pack(">IIBBBBB", edge, edge, bits, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
