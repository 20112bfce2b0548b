"""Writes small Nsight Systems exports, so that a test can state its timeline and the right answer side by side."""

import sqlite3
from contextlib import closing, contextmanager

US, MS = 1_000, 1_000_000
PAGEABLE, PINNED, DEVICE = 0, 1, 2
UP, DOWN, MIGRATE_UP, MIGRATE_DOWN = 1, 2, 11, 12


class Export:
    def __init__(self, gpu="NVIDIA H100"):
        self.tables = {}
        self.strings = {}
        self.correlations = {}
        facts = {"smCount": 132, "computeMajor": 9, "computeMinor": 0, "memoryBandwidth": 3 * 10**12}
        self.add("TARGET_INFO_GPU", id=0, cuDevice=0, name=gpu, **facts)

    def add(self, table, **row):
        self.tables.setdefault(table, []).append(row)

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings) + 1)

    def call(self, name, start, end, pid=1, tid=1):
        """Returns the correlation id, which counts from 1 in each process."""
        correlation = self.correlations[pid] = self.correlations.get(pid, 0) + 1
        row = {"start": start, "end": end, "globalTid": pid << 24 | tid, "correlationId": correlation}
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", nameId=self.string(name), **row)
        return correlation

    def work(self, table, start, end, correlation, pid=1, stream=7, device=0, **row):
        place = {"globalPid": pid << 24, "deviceId": device, "streamId": stream, "correlationId": correlation}
        self.add(f"CUPTI_ACTIVITY_KIND_{table}", start=start, end=end, **place, **row)

    def kernel(self, name, start, end, correlation=None, blocks=4096, **place):
        shape = {"gridX": blocks, "gridY": 1, "gridZ": 1, "blockX": 256, "blockY": 1, "blockZ": 1}
        self.work("KERNEL", start, end, correlation, demangledName=self.string(name), **shape, **place)

    def launch(self, name, at, start, end, pid=1, tid=1, **options):
        self.kernel(
            name, start, end, self.call("cudaLaunchKernel_v7000", at, at + 4 * US, pid, tid), pid=pid, **options
        )

    def copy(self, start, end, correlation, size, kind=UP, memory=PAGEABLE, **place):
        ends = {"srcKind": DEVICE, "dstKind": memory} if kind == DOWN else {"srcKind": memory, "dstKind": DEVICE}
        self.work("MEMCPY", start, end, correlation, bytes=size, copyKind=kind, **ends, **place)

    def range(self, name, start, end, pid=1, tid=1):
        self.add("NVTX_EVENTS", start=start, end=end, eventType=59, text=name, globalTid=pid << 24 | tid)

    def save(self, path):
        strings = [{"id": number, "value": text} for text, number in self.strings.items()]
        with closing(sqlite3.connect(path)) as database, database:
            for table, rows in {**self.tables, "StringIds": strings}.items():
                columns = list(rows[0]) if rows else ["id", "value"]
                database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join(':' + c for c in columns)})", rows)
        return path


class Program:
    """One thread and one stream, with every event at the time at which it could really happen."""

    def __init__(self):
        self.export, self.host, self.gpu = Export(), MS, MS

    def call(self, name, until=0, cost=4 * US):
        start, self.host = self.host, max(self.host, until) + cost
        return self.export.call(name, start, self.host)

    def queue(self, duration):
        start = max(self.host + 6 * US, self.gpu + US)
        self.gpu = start + duration
        return start, self.gpu

    def launch(self, name, duration):
        self.export.kernel(name, *self.queue(duration), self.call("cudaLaunchKernel"))

    def copy(self, size, kind, memory):
        start, end = self.queue(2 * US + size // (10 if memory == PAGEABLE else 50))
        self.export.copy(start, end, self.call("cudaMemcpy", end), size, kind, memory)

    def work(self, duration, stage=None):
        if stage:
            self.export.range(stage, self.host, self.host + duration)
        self.host += duration

    def wait(self):
        self.call("cudaDeviceSynchronize", self.gpu)

    @contextmanager
    def stage(self, name):
        start = self.host
        yield
        self.export.range(name, start, self.host)
