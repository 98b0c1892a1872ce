"""Writes TensorBoard's event files, by the format's description alone."""

import os
import struct
from time import time as now

FLOAT, DOUBLE, INT32, STRING, INT64 = 1, 2, 3, 7, 9


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(number):
    number &= 2 ** 64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def header(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def event(step, content):
    data = b"\x09" + struct.pack("<d", now()) + (field(2, step) if step else b"") + content
    return header(len(data)) + data + checksum(data)


def value(tag, step, content):
    return event(step, field(5, field(1, field(1, tag.encode()) + content)))


def scalar(tag, step, number):
    return value(tag, step, b"\x15" + struct.pack("<f", number))


def tensor(tag, step, kind, content, plugin=None):
    metadata = field(9, field(1, field(1, plugin.encode()))) if plugin else b""
    return value(tag, step, field(8, field(1, kind) + content) + metadata)


def restart(step):
    return event(step, field(7, field(1, 1)))


def write(folder, *records, time=1700000000):
    """Appends to the folder's file of that time, and returns its path."""
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, f"events.out.tfevents.{time}.host.1.0")
    with open(path, "ab") as file:
        version = b"" if file.tell() else event(0, field(3, b"brain.Event:2"))
        file.write(version + b"".join(records))
    return path
