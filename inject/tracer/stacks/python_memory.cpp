#include "inject/tracer/stacks/python_memory.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

namespace hotwarp::trace {
namespace {

std::string copy_of(PythonMemory memory, const char* from, std::int64_t size) {
  constexpr std::int64_t kLongest = 1 << 20;  // Anything longer was read from freed memory.
  std::string copy(size > 0 && size <= kLongest ? size : 0, '\0');
  if (!copy.empty()) copy_from(memory, from, copy.data(), copy.size());
  return copy;
}

void append_utf8(std::uint32_t point, std::string& text) {
  const unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? point : (0xFF80U >> more) | (point >> (6 * more)));
  for (unsigned left = more; left-- > 0;) text += static_cast<char>(0x80U | ((point >> (6 * left)) & 0x3FU));
}

// Up to 3.10 the table is pairs of a number of bytes and of lines. In 3.9 the bytes come before that change of line,
// and in 3.10 after it.
int line_by_pairs(const std::string& table, int line, int offset, bool lines_come_first) {
  constexpr int kNoLine = -128;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    const int lines = (static_cast<std::uint8_t>(table[at + 1]) ^ 0x80) - 0x80;  // A signed byte.
    if (lines_come_first && lines != kNoLine) line += lines;
    if ((offset -= static_cast<std::uint8_t>(table[at])) < 0) break;
    if (!lines_come_first) line += lines;
  }
  return line;
}

// Later, each entry starts with a byte that has its top bit set, a form, and a number of two-byte instructions.
int line_by_locations(const std::string& table, int line, int offset) {
  constexpr unsigned kFirstOneLineForm = 10, kNoColumnsForm = 13, kLongForm = 14;
  for (std::size_t at = 0; at < table.size() && offset >= 0; ++at) {
    const auto first = static_cast<std::uint8_t>(table[at]);
    if (first < 0x80) continue;
    const unsigned form = (first >> 3U) & 15U;
    if (form >= kFirstOneLineForm && form < kNoColumnsForm) line += static_cast<int>(form - kFirstOneLineForm);
    if (form == kNoColumnsForm || form == kLongForm) {
      unsigned value = 0;  // Six bits to a byte, with the sign in the lowest.
      for (unsigned shift = 0; shift < 30 && ++at < table.size(); shift += 6) {
        value |= (table[at] & 63U) << shift;
        if ((table[at] & 64U) == 0) break;
      }
      line += static_cast<int>(value >> 1U) * ((value & 1U) != 0 ? -1 : 1);
    }
    offset -= 2 * static_cast<int>((first & 7U) + 1);
  }
  return line;
}

}  // namespace

void copy_from(PythonMemory memory, const char* from, void* to, std::size_t size) {
  if (memory == PythonMemory::kOwnThread) return void(std::memcpy(to, from, size));
  const iovec here{to, size}, there{const_cast<char*>(from), size};
  process_vm_readv(getpid(), &here, 1, &there, 1, 0);
}

// A string holds its length, its hash, its flags, and then one, two or four bytes for each character.
std::string utf8_of(PythonMemory memory, const char* text, int head, int minor) {
  constexpr int kUsualHead = 16;
  // Without the GIL, the first flag has a byte to itself.
  const unsigned flags = read_at<std::uint32_t>(memory, text, head + 16) >> (head == kUsualHead ? 2U : 8U);
  const unsigned width = flags & 7U;
  const bool is_compact = (flags & 8U) != 0, is_ascii = (flags & 16U) != 0;
  if (!is_compact || width == 0 || width > 4) return {};
  const int start = head + (minor < 12 ? (is_ascii ? 32 : 56) : (is_ascii ? 24 : 40));
  const std::string raw =
      copy_of(memory, text + start, read_at<std::int32_t>(memory, text, head) * std::int64_t{width});
  std::string utf8;
  for (std::size_t at = 0; at < raw.size(); at += width) {
    std::uint32_t point = 0;
    std::memcpy(&point, &raw[at], width);
    append_utf8(point, utf8);
  }
  return utf8;
}

std::string bytes_of(PythonMemory memory, const char* bytes, int head) {
  return copy_of(memory, bytes + head + 16, read_at<std::int64_t>(memory, bytes, head));
}

int line_at(const std::string& table, int first_line, int offset, int minor) {
  if (offset < 0) return first_line;
  return minor < 11 ? line_by_pairs(table, first_line, offset, minor == 10)
                    : line_by_locations(table, first_line, offset);
}

}  // namespace hotwarp::trace
