#include "inject/tracer/stacks/python_stack.hpp"

#include <algorithm>
#include <atomic>
#include <string_view>

#include "inject/tracer/host.hpp"
#include "inject/tracer/orders.hpp"

namespace hotwarp::trace {
namespace {

constexpr int kAbsent = -1;

// Offsets in bytes, on 64-bit machines.
struct Layout {
  int minor;
  int head;  // Of every object. It is longer in a free-threaded build.
  // In a code object. The name is the qualified one where there is one. Without `bytecode`, a position is a count.
  int file, first_line, line_table, name, bytecode = kAbsent;
  int frame, frame_within = kAbsent;  // In the thread's state, and then in what that points to.
  // In a frame. One with this owner, or a later one, only marks an entry from C.
  int code, previous, position, owner = kAbsent, first_marker = kAbsent;
  // Without the GIL, each thread runs a copy of the bytecode: the frame has its number, and the code a list of them.
  int copy_number = kAbsent, copies = kAbsent;
};

constexpr std::array kLayouts{
#include "inject/tracer/stacks/python_layouts.inc"
};

struct Interpreter {
  const char* (*version)();
  int (*is_running)();
  const char* (*this_thread)();
  const char* code_type;
};

Interpreter python;
std::atomic<const Layout*> layout = nullptr;

int offset_in_bytecode(const Layout& at, PythonMemory memory, const char* frame, const char* code) {
  if (at.bytecode == kAbsent) return (at.minor == 9 ? 1 : 2) * read_at<int>(memory, frame, at.position);
  const int copy = at.copy_number == kAbsent ? 0 : read_at<int>(memory, frame, at.copy_number);
  const char* start =
      copy == 0 ? code + at.bytecode : read_at(memory, read_at(memory, code, at.copies), 8 * (1 + copy));
  return static_cast<int>(read_at(memory, frame, at.position) - start);
}

}  // namespace

std::string find_python() {
  if (layout != nullptr || !find(nullptr, "Py_GetVersion", python.version)) return {};
  const std::string_view version = python.version();
  const bool is_debug = dlsym(nullptr, "_Py_NegativeRefcount") != nullptr;
  const int head = dlsym(nullptr, "_Py_DecRefShared") != nullptr ? 32 : 16;
  const auto* known = std::find_if(kLayouts.begin(), kLayouts.end(), [&](const Layout& one) {
    return version.starts_with("3." + std::to_string(one.minor) + ".") && one.head == head;
  });
  if (known == kLayouts.end() || is_debug || !find(nullptr, "Py_IsInitialized", python.is_running) ||
      !find(nullptr, "PyGILState_GetThisThreadState", python.this_thread) ||
      !find(nullptr, "PyCode_Type", python.code_type)) {
    return "The stacks of this Python (" + std::string(version.substr(0, version.find(' '))) +
           ") cannot be read, so findings have no Python line. Release builds of CPython 3.9 to 3.15 are supported.";
  }
  layout = known;
  return {};
}

const void* python_interpreter() { return reinterpret_cast<const void*>(python.version); }

const char* python_thread() { return layout != nullptr && python.is_running() != 0 ? python.this_thread() : nullptr; }

PythonStack::PythonStack(const char* thread, PythonMemory memory) : memory_(memory) {
  if (thread == nullptr) return;
  const Layout& at = *layout;
  const char* frame = read_at(memory, thread, at.frame);
  if (at.frame_within != kAbsent) frame = read_at(memory, frame, at.frame_within);
  for (std::size_t seen = 0; frame != nullptr && seen < kMostFrames;
       frame = read_at(memory, frame, at.previous), ++seen) {
    if (at.owner != kAbsent && read_at<char>(memory, frame, at.owner) >= at.first_marker) continue;
    constexpr std::uintptr_t kTagBits = 3;
    const char* code = read_at(memory, frame, at.code);
    code -= reinterpret_cast<std::uintptr_t>(code) & kTagBits;
    if (read_at(memory, code, at.head - 8) != python.code_type) {  // It ended as we read it.
      size_ = hash_ = 0;
      return;
    }
    const int offset = offset_in_bytecode(at, memory, frame, code);
    frames_[size_++] = {code, offset};
    // Addresses are reused, but hardly these three together.
    hash_ =
        mix(mix(mix(mix(hash_, code), read_at(memory, code, at.name)), read_at(memory, code, at.line_table)), offset);
  }
}

std::uint64_t PythonStack::write(Encoder& out, std::uint64_t caller) const {
  for (std::size_t i = size_; i-- > 0;) {
    const Layout& at = *layout;
    const char* code = frames_[i].code;
    const auto text = [&](int offset) {
      return out.text(real_path(utf8_of(memory_, read_at(memory_, code, offset), at.head, at.minor)));
    };
    const int line = line_at(bytes_of(memory_, read_at(memory_, code, at.line_table), at.head),
                             read_at<int>(memory_, code, at.first_line), frames_[i].offset, at.minor);
    const std::uint64_t file = text(at.file), name = text(at.name);
    caller = out.site(Tag::kPythonSite, caller, file, name, static_cast<std::uint64_t>(std::max(0, line)));
  }
  return caller;
}

}  // namespace hotwarp::trace
