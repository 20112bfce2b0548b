#!/usr/bin/env python3
"""Remove what captures say about their machine, in place. Usage: scrub.py FILE...

Takes Nsight Systems exports (.sqlite), Nsight Compute reports (.ncu-rep), traces of PyTorch (.json) and of
hotwarp (.hwtrace), and result folders, of which only the captures are kept.
Measurements are never changed.
"""

import json
import re
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

EXPORT_CLEANUP = """
DELETE FROM ThreadNames;
DELETE FROM ProcessStreams;
DELETE FROM ANALYSIS_FILE;
DELETE FROM DIAGNOSTIC_EVENT WHERE text LIKE '%/%';
DELETE FROM PROCESSES WHERE globalPid >> 24 NOT IN (SELECT globalTid >> 24 FROM CUPTI_ACTIVITY_KIND_RUNTIME);
DELETE FROM TARGET_INFO_SYSTEM_ENV WHERE name NOT LIKE '%DriverVersion' AND name NOT IN ('CpuCores', 'CpuDescription');
DELETE FROM META_DATA_CAPTURE WHERE name GLOB '*ENVIRONMENT*' OR name GLOB '*_NAME' OR name GLOB '*_DIR';
DELETE FROM META_DATA_EXPORT WHERE name GLOB '*_PATH*' OR name IN ('EXPORT_HOST', 'EXPORT_USER');
UPDATE TARGET_INFO_GPU SET uuid = '00000000-0000-0000-0000-000000000000';
"""
STRING_IDS = {"nameId", "textId", "jsonTextId", "shortName", "demangledName", "mangledName"}


def scrub_export(path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(EXPORT_CLEANUP)
        columns = db.execute("SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c").fetchall()
        uses = [f"SELECT {name} FROM {table} WHERE {name} NOT NULL" for table, name in columns if name in STRING_IDS]
        db.executescript(f"DELETE FROM StringIds WHERE id NOT IN ({' UNION '.join(uses)})")
        db.executescript("PRAGMA page_size = 512; VACUUM")  # most tables are nearly empty


def scrub_torch_trace(path: Path) -> None:
    trace = json.loads(path.read_text())
    for key in ("host_name", "trace_id"):
        trace.pop(key, None)
    trace["traceName"] = path.name
    path.write_text(json.dumps(trace, indent=1))


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
    return value | data[at] << shift, at + 1


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each protobuf field's number, wire type and encoded value (without its length)."""
    at = 0
    while at < len(message):
        key, at = read_varint(message, at)
        wire = key & 7
        if wire == 0:
            size = read_varint(message, at)[1] - at
        elif wire == 2:
            size, at = read_varint(message, at)
        else:
            size = {1: 8, 5: 4}[wire]
        yield key >> 3, wire, message[at : at + size]
        at += size


def edit(message: bytes, path: tuple[int, ...], change: Callable[[bytes], bytes | None]) -> bytes:
    """Apply `change` to every field at `path`; where it gives None, the field is dropped."""
    parts = []
    for number, wire, old in fields(message):
        value = old if number != path[0] else edit(old, path[1:], change) if path[1:] else change(old)
        if value is not None:
            parts += [varint(number << 3 | wire), varint(len(value)) if wire == 2 else b"", value]
    return b"".join(parts)


def framed(message: bytes) -> bytes:
    return struct.pack("<I", len(message)) + message


def unframe(data: bytes, at: int) -> tuple[bytes, int]:
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    return data[at + 4 : end], end


def own_source_only(file: bytes) -> bytes | None:
    """The toolkit's headers are not ours to publish."""
    name = next(value for number, _, value in fields(file) if number == 1)
    return file if name.endswith((b".cu", b".cuh")) else None


def scrub_block_header(header: bytes, payload_size: int) -> bytes:
    for machine in (3, 4):  # the session's host and target
        header = edit(header, (3, machine, 5), lambda _: b"host")
        header = edit(header, (3, machine, 7), lambda _: None)  # network addresses
    header = edit(header, (3, 11), lambda command: re.sub(rb"^\S*/", b"", command))
    return edit(header, (5,), lambda _: varint(payload_size))


def scrub_report(path: Path) -> None:
    data = path.read_bytes()
    _, at = unframe(data, len(b"NVR\0"))
    parts = [data[:at]]
    while at < len(data):
        header, at = unframe(data, at)
        numbers = {number: read_varint(value, 0)[0] for number, wire, value in fields(header) if wire == 0}
        end, payload = at + numbers.get(5, 0), b""
        for _ in range(numbers.get(1, 0)):
            source, at = unframe(data, at)
            payload += framed(edit(source, (8, 1), own_source_only))
        payload += data[at:end]
        parts += [framed(scrub_block_header(header, len(payload))), payload]
        at = end
    path.write_bytes(b"".join(parts))


def neutral_paths(text: bytes) -> bytes:
    text = re.sub(rb"(?<![^\s])/(?!usr/)\S*?/lib/python3", b"/venv/lib/python3", text)
    return re.sub(rb"torchinductor_\w+", b"torchinductor_user", text)


def scrub_own_trace(path: Path) -> None:
    """inject/tracer/trace_format.hpp has the records."""
    text, process, generated_lines, symbol, memory, compiler = 1, 2, 38, 39, 43, 44
    data = path.read_bytes()
    start = at = data.index(b"\n") + 2
    records: list[tuple[int, bytes]] = []
    while at < len(data):
        size, body = read_varint(data, at + 1)
        records.append((data[at], data[body : body + size]))
        at = body + size
    facts = next(body for tag, body in records if tag == process)
    host_number = read_varint(facts, read_varint(facts, read_varint(facts, 0)[1])[1])[0]
    host = [body for tag, body in records if tag == text][host_number]
    parts = [data[:start]]
    for tag, old in records:
        new = old
        if tag in (text, generated_lines, memory, compiler):
            new = b"host" if old is host else neutral_paths(old)
        elif tag == symbol:
            size, at = read_varint(old, 0)
            module = neutral_paths(old[at : at + size])
            new = varint(len(module)) + module + old[at + size :]
        parts += [bytes([tag]), varint(len(new)), new]
    path.write_bytes(b"".join(parts))


SCRUBBERS = {".sqlite": scrub_export, ".ncu-rep": scrub_report, ".json": scrub_torch_trace, ".hwtrace": scrub_own_trace}


def scrub_accesses(path: Path) -> None:
    accesses = json.loads(path.read_text())
    for launch in accesses["launches"]:
        for line in launch["lines"]:
            line["text"] = line["text"] if line["file"].endswith((".cu", ".cuh")) else ""
    path.write_text(json.dumps(accesses))


def scrub_result(folder: Path) -> None:
    manifest = json.loads((folder / "hotwarp.json").read_text())
    manifest["environment"].pop("capture_commands")
    manifest["files"] = [file for file in manifest["files"] if file["role"] not in ("log", "report")]
    roles = {file["path"]: file["role"] for file in manifest["files"]}
    for path in list(folder.iterdir()):
        if path.name not in roles:
            path.unlink()
        else:
            (scrub_accesses if roles[path.name] == "accesses" else SCRUBBERS[path.suffix])(path)
    (folder / "hotwarp.json").write_text(json.dumps(manifest, indent=1))


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        (scrub_result if file.is_dir() else SCRUBBERS[file.suffix])(file)
