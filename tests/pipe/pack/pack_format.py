"""Reads and writes packs by docs/pack-format.md alone, sharing no code with coild."""

import ctypes
import json
import struct
from pathlib import Path

import numpy as np

XXHASH = ctypes.CDLL("libxxhash.so.0")
XXHASH.XXH3_64bits.restype = ctypes.c_uint64
XXHASH.XXH3_64bits.argtypes = [ctypes.c_char_p, ctypes.c_size_t]


def xxh3(data):
    return XXHASH.XXH3_64bits(data, len(data))


def read_table(data):
    """Gives each section's name, offset, length and hash."""
    magic, version, length, table_hash = struct.unpack_from("<8sIIQ", data)
    table = data[24 : 24 + length]
    assert (magic, version, xxh3(table)) == (b"COILPACK", 1, table_hash)
    while table:
        offset, size, content_hash, name_length = struct.unpack_from("<QQQI", table)
        yield table[28 : 28 + name_length].decode(), offset, size, content_hash
        table = table[28 + name_length :]


def read_sections(path):
    data = Path(path).read_bytes()
    sections = {}
    for name, offset, size, content_hash in read_table(data):
        sections[name] = data[offset : offset + size]
        assert offset % 256 == 0 and xxh3(sections[name]) == content_hash
    return sections


def write_sections(path, sections):
    start = 24 + sum(28 + len(name.encode()) for name in sections)
    table = body = b""
    for name, content in sections.items():
        body += bytes(-(start + len(body)) % 256)
        entry = (start + len(body), len(content), xxh3(content), len(name.encode()))
        table += struct.pack("<QQQI", *entry) + name.encode()
        body += content
    header = struct.pack("<8sIIQ", b"COILPACK", 1, len(table), xxh3(table))
    Path(path).write_bytes(header + table + body)
    return path


def decode_blocks(content, form):
    """Gives [block, 32 inputs, 64 columns]."""
    if form == "bf16":
        return (np.frombuffer(content, "<u2").astype("<u4") << 16).view("<f4").reshape(-1, 32, 64)
    if form in ("f32", "f16"):
        return np.frombuffer(content, "<f4" if form == "f32" else "<f2").reshape(-1, 32, 64)
    bits = int(form[1:])
    blocks = np.frombuffer(content, np.uint8).reshape(-1, 128 + 256 * bits)
    scales = blocks[:, :128].copy().view("<f2").astype(float)
    planes = blocks[:, 128:].reshape(-1, bits, 64, 4).astype(int)

    def q(k):
        n, p = k // 4, planes[:, :, :, k % 4].swapaxes(0, 1)
        if bits == 8:
            return p[n]
        if bits == 4:
            return p[n // 2] >> 4 if n % 2 else p[n // 2] & 15
        j = 3 * (n - 6)
        return p[n] & 63 if n < 6 else p[j] >> 6 | p[j + 1] >> 6 << 2 | p[j + 2] >> 6 << 4

    return np.stack([scales * (q(k) - 2 ** (bits - 1)) for k in range(32)], axis=1)


def decode_tensor(sections, entry):
    content, shape = sections[entry["section"]], entry["shape"]
    places = slice(entry["first"], None, entry["step"])
    if entry["layout"] == "plain-f32":
        return np.frombuffer(content, "<f4")[places][: np.prod(shape)].reshape(shape)
    inputs, outputs = shape if entry.get("inputs_first") else shape[::-1]
    blocks = decode_blocks(content, entry["layout"].removeprefix("panels-"))
    panels = blocks.reshape(-1, -(-inputs // 64) * 64, 64)
    matrix = np.concatenate(panels, axis=1)[:inputs, places][:, :outputs]
    if entry.get("balanced"):
        matrix = matrix / np.frombuffer(sections["head_factors"], "<f4")[:, None]
    return matrix if entry.get("inputs_first") else matrix.T


def decode_tensors(sections):
    entries = json.loads(sections["manifest"])["tensors"]
    return {name: decode_tensor(sections, entry).astype(float) for name, entry in entries.items()}
