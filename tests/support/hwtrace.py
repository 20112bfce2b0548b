"""Made-up traces in the tracer's format. Times are in nanoseconds."""

TEXT, PROCESS, CUPTI, DEVICE, KERNEL, LAUNCH, CALL, PUSH, POP, END = 1, 2, 3, 4, 7, 8, 13, 16, 17, 24
PROFILER_START, PROFILER_STOP, DETAIL_START, DETAIL_END, COMPILER = 20, 21, 35, 36, 44
COPY, ATTACH, DETACH, PULSE, PYTHON_SITE, NATIVE_SITE, SAMPLE, SYMBOL, SOURCE = 9, 26, 27, 28, 29, 30, 34, 39, 40


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def sized(text):
    return varint(len(text.encode())) + text.encode()


class Trace:
    """A host that makes one call after another, and a GPU that runs one kernel after another."""

    def __init__(self, gpu="NVIDIA H200", major=9):
        self.bytes = bytearray(b"\x89hotwarp-trace\n\x01")
        self.numbers, self.last = {}, {"time": 0, "correlation": 0, "pulse": 0}
        self.now = self.gpu_free = 10**9
        self.correlation = 0
        self.is_attached = True
        self.site = 0
        self.record(PROCESS, 5, 0, self.text("host"), self.text("program"))
        self.record(CUPTI, 130000, 13000, 1)
        self.record(DEVICE, 0, self.text(gpu), major, 0, 132, 2048, 0, 0, 0, 0)

    def record(self, tag, *fields):
        body = b"".join(field if isinstance(field, bytes) else varint(field) for field in fields)
        self.bytes += bytes([tag]) + varint(len(body)) + body

    def number(self, kind, tag, *fields):
        numbers = self.numbers.setdefault(kind, {})
        if (tag, fields) not in numbers:
            numbers[tag, fields] = len(numbers)
            self.record(tag, *fields)
        return numbers[tag, fields]

    def text(self, text):
        return self.number("text", TEXT, text.encode())

    def since(self, kind, value):
        difference, self.last[kind] = value - self.last[kind], value
        return difference if kind == "pulse" else 2 * difference if difference >= 0 else -2 * difference - 1

    def event(self, tag, start, duration, *fields):
        self.record(tag, self.since("time", start), duration, self.since("correlation", self.correlation), *fields)

    def call(self, name, duration, pulse):
        self.correlation += 1
        if self.is_attached:
            self.event(CALL, self.now, duration, 77, self.text(name), self.site)
        else:
            self.record(PULSE, self.since("pulse", self.now), pulse[0], self.text(pulse[1]))
        self.now += duration

    def launch(self, name, host_ns, gpu_ns, blocks=1, call="cudaLaunchKernel", registers=32):
        """Half of the host's time is in the call, and half before it."""
        self.now += host_ns // 2
        self.call(call, host_ns // 2, (0, name))
        start = max(self.now, self.gpu_free)
        self.gpu_free = start + gpu_ns
        if self.is_attached:
            kernel = self.number("kernel", KERNEL, self.text(name), blocks, 1, 1, 256, 1, 1, registers, 0, 0)
            self.event(LAUNCH, start, gpu_ns, 0, 7, kernel)

    def copy(self, size, gpu_ns, is_upload):
        """From or to pageable memory, so that the call lasts until the copy is done."""
        start = max(self.now + 2000, self.gpu_free)
        self.gpu_free = start + gpu_ns
        self.call("cudaMemcpy", self.gpu_free + 1000 - self.now, None)
        self.event(COPY, start, gpu_ns, 0, 7, size, *((1, 1, 3) if is_upload else (2, 3, 1)))

    def at(self, *frames):
        """Sets the stack of what follows. A frame is a file, a function and a line, or the name of an operator."""
        self.site = 0
        for frame in frames:
            if isinstance(frame, str):
                address = 1 + self.text(frame)
                symbol = sized("libtorch_cpu.so") + varint(address) + sized(f"at::_ops::{frame}::call") + b"\0\0"
                self.number("symbol", SYMBOL, symbol)
                fields = NATIVE_SITE, self.site, self.text("libtorch_cpu.so"), self.text(""), address
            else:
                fields = PYTHON_SITE, self.site, self.text(frame[0]), self.text(frame[1]), frame[2]
            self.site = 1 + self.number("site", *fields)
        return self

    def work(self, host_ns):
        """The host computes, and is sampled each millisecond."""
        for _ in range(host_ns // 10**6):
            self.now += 10**6
            self.record(SAMPLE, self.now - 1, 77, self.site)

    def source(self, path, text):
        self.record(SOURCE, sized(path) + text.encode())

    def wait(self):
        self.call("cudaDeviceSynchronize", max(self.gpu_free - self.now, 0) + 1000, (2, ""))

    def push(self, name):
        name = self.text(name)
        self.record(PUSH, self.since("time", self.now), 77, 0, name)

    def pop(self):
        self.record(POP, self.since("time", self.now), 77, 0)

    def start_profiler(self):
        self.correlation += 1
        self.record(PROFILER_START, self.since("time", self.now), self.since("correlation", self.correlation), 77)

    def stop_profiler(self):
        self.record(PROFILER_STOP, self.since("time", self.now))

    def attach(self):
        self.is_attached = True
        self.record(ATTACH, self.now)

    def detach(self):
        self.is_attached = False
        self.record(DETACH, self.now)
        self.now = max(self.now, self.gpu_free) + 2 * 10**9

    def save(self, path):
        self.record(END)
        path.write_bytes(self.bytes)
        return path
