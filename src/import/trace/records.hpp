// The framing and the fields of the tracer's file.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "import/byte_source.hpp"
#include "inject/tracer/trace_format.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::import {

// Reads one record's fields in order. Each call throws Damage if the field is absent or out of range.
class TraceFields {
 public:
  struct Damage {};

  void reset(std::string_view bytes) { rest_ = bytes; }
  std::string_view rest() const { return rest_; }

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    throw Damage();
  }

  std::size_t number_below(std::size_t limit) {
    const std::uint64_t value = number();
    return value < limit ? value : throw Damage();
  }

  // Later versions of the tracer add fields at the end.
  bool has_more() const { return !rest_.empty(); }
  std::string text() {
    const std::uint64_t size = number();
    if (size > rest_.size()) throw Damage();
    return std::string(std::exchange(rest_, rest_.substr(size)).substr(0, size));
  }

  std::uint32_t u32() { return static_cast<std::uint32_t>(number()); }
  template <class Enum>
  Enum choice() {
    return static_cast<Enum>(static_cast<std::uint8_t>(number()));
  }

  std::uint32_t correlation() { return static_cast<std::uint32_t>(add_difference(last_correlation_)); }
  Nanos time() { return bounded(add_difference(last_time_)); }
  Nanos clock() { return bounded(number()); }
  Interval span() {
    const Nanos start = time();
    return {start, start + bounded(number())};
  }

 private:
  static Nanos bounded(std::uint64_t ns) { return static_cast<Nanos>(std::min<std::uint64_t>(ns, kLatestTime - 1)); }

  std::uint64_t add_difference(std::uint64_t& last) {
    const std::uint64_t zigzag = number();
    return last += (zigzag >> 1U) ^ (0 - (zigzag & 1U));
  }

  std::string_view rest_;
  std::uint64_t last_time_ = 0, last_correlation_ = 0;
};

// Calls `visit(tag, fields)` for each whole record. A cut tail is passed over.
template <class Visit>
void for_each_trace_record(ByteSource& source, Visit visit) {
  source.skip(trace::kMagic.size());
  const std::string_view version_byte = source.take(1);
  if (version_byte.empty()) return;
  if (const auto version = static_cast<std::uint8_t>(version_byte.front()); version > trace::kVersion) {
    throw Error(strf("the trace has version {}, and this hotwarp reads up to version {}", version, trace::kVersion),
                "Use a newer hotwarp.");
  }
  constexpr std::size_t kLongestHead = 4;  // A tag, and a length of three bytes.
  TraceFields fields;
  for (std::size_t used = 1; used > 0; source.skip(used)) {
    const std::string_view chunk = source.peek(trace::kLongestText + kLongestHead);
    try {
      for (used = 0; used + 2 <= chunk.size();) {
        fields.reset(chunk.substr(used + 1));
        const bool is_cut = chunk.size() - used < kLongestHead && static_cast<std::uint8_t>(chunk.back()) >= 0x80;
        const std::size_t size = is_cut ? chunk.size() : fields.number_below(trace::kLongestText + 1);
        if (size > fields.rest().size()) break;
        const std::size_t next = chunk.size() - fields.rest().size() + size;
        fields.reset(fields.rest().substr(0, size));
        visit(static_cast<trace::Tag>(chunk[used]), fields);
        used = next;
      }
    } catch (const TraceFields::Damage&) {
      throw Error(strf("the trace is damaged at byte {}", source.position() + used), "Copy or record it again.");
    }
  }
}

}  // namespace hotwarp::import
