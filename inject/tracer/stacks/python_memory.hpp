// CPython's strings, bytes and line tables, as they lie in memory.
#pragma once

#include <string>

namespace hotwarp::trace {

// A thread's own frames cannot change while it is inside a C call. Another's may be freed under us, so they are copied
// by the kernel, and what is gone reads as zeros.
enum class PythonMemory { kOwnThread, kOtherThread };

void copy_from(PythonMemory memory, const char* from, void* to, std::size_t size);

template <class Value = const char*>
Value read_at(PythonMemory memory, const char* object, int offset) {
  Value value{};
  if (object != nullptr) copy_from(memory, object + offset, &value, sizeof value);
  return value;
}

// `head` is the size of every object's header, and `minor` is 12 for Python 3.12.
std::string utf8_of(PythonMemory memory, const char* text, int head, int minor);
std::string bytes_of(PythonMemory memory, const char* bytes, int head);

// The line of the instruction at `offset` bytes.
int line_at(const std::string& table, int first_line, int offset, int minor);

}  // namespace hotwarp::trace
