// Turns events into the bytes of a trace. Not thread-safe.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "inject/tracer/trace_format.hpp"

namespace hotwarp::trace {

struct Time {
  std::uint64_t ns;
};

struct Span {
  std::uint64_t start_ns, end_ns;
};

struct Correlation {
  std::uint32_t id;
};

class Encoder {
 public:
  Encoder() { bytes_.append(kMagic).push_back(static_cast<char>(kVersion)); }

  template <class... Fields>
  void write(Tag tag, Fields... fields) {
    // A span takes two varints of at most ten bytes. No record reaches 128 bytes, so its length takes one.
    std::array<char, 2 + 20 * sizeof...(Fields)> record;
    char* end = record.data() + 2;
    (put(end, fields), ...);
    record[0] = static_cast<char>(tag);
    record[1] = static_cast<char>(end - record.data() - 2);
    bytes_.append(record.data(), end);
  }

  void write_text(Tag tag, std::string_view text) {
    text = text.substr(0, kLongestText);
    std::array<char, 11> head{static_cast<char>(tag)};
    char* end = head.data() + 1;
    put(end, text.size());
    bytes_.append(head.data(), end).append(text);
  }

  // Each gives the number of a thing, and writes its record first if need be.
  std::uint64_t text(std::string_view content) {
    return texts_.number(content, [&] { write_text(Tag::kText, content); });
  }
  std::uint64_t kernel(const std::array<std::uint32_t, 10>& facts) { return define(kernels_, Tag::kKernel, facts); }
  // This one gives the number plus one, as calls and other sites hold it.
  template <class... Fields>
  std::uint64_t site(Tag tag, std::uint64_t caller, Fields... fields) {
    return 1 + define(sites_, tag, std::array<std::uint64_t, 1 + sizeof...(Fields)>{caller, fields...});
  }

  void untraced_call(std::uint64_t now_ns, UntracedCall kind, std::uint64_t name) {
    write(Tag::kUntracedCall, now_ns - std::exchange(last_untraced_call_ns_, now_ns), kind, name);
  }

  // CUPTI may count afresh when it attaches again.
  void restart_correlations() { correlations_before_ = highest_correlation_; }

  // What has been encoded and not yet taken. The caller takes it by clearing it.
  std::string& bytes() { return bytes_; }

 private:
  class Numbering {
   public:
    template <class Define>
    std::uint64_t number(std::string_view key, Define define) {
      if (const auto found = numbers_.find(key); found != numbers_.end()) return found->second;
      // Names that carry a counter never repeat. Forgetting bounds our memory, and only costs a repeated record.
      constexpr std::size_t kMostBytes = 8U << 20U, kEntryBytes = 64;
      if ((bytes_ += key.size() + kEntryBytes) > kMostBytes) numbers_.clear(), bytes_ = 0;
      numbers_.emplace(key, next_);
      define();
      return next_++;
    }

   private:
    struct Hash : std::hash<std::string_view> {
      using is_transparent = void;
    };
    std::unordered_map<std::string, std::uint64_t, Hash, std::equal_to<>> numbers_;
    std::uint64_t next_ = 0;
    std::size_t bytes_ = 0;
  };

  template <class Facts>
  std::uint64_t define(Numbering& numbering, Tag tag, const Facts& facts) {
    const std::string key = static_cast<char>(tag) + std::string(reinterpret_cast<const char*>(&facts), sizeof facts);
    return numbering.number(key, [&] { std::apply([&](auto... fact) { write(tag, fact...); }, facts); });
  }

  template <class Number>
  static void put(char*& out, Number number) {
    auto value = static_cast<std::uint64_t>(number);
    for (; value >= 0x80; value >>= 7U) *out++ = static_cast<char>(value | 0x80U);
    *out++ = static_cast<char>(value);
  }
  static void put_difference(char*& out, std::uint64_t value, std::uint64_t& last) {
    const std::uint64_t difference = value - last;
    put(out, (difference << 1U) ^ (0 - (difference >> 63U)));
    last = value;
  }
  void put(char*& out, Time time) { put_difference(out, time.ns, last_time_); }
  void put(char*& out, Correlation correlation) {
    const std::uint32_t id = correlation.id == 0 ? 0 : correlations_before_ + correlation.id;
    highest_correlation_ = std::max(highest_correlation_, id);
    put_difference(out, id, last_correlation_);
  }
  void put(char*& out, Span span) {
    put(out, Time{span.start_ns});
    put(out, span.end_ns - span.start_ns);
  }

  std::string bytes_;
  Numbering texts_, kernels_, sites_;
  std::uint64_t last_time_ = 0, last_correlation_ = 0, last_untraced_call_ns_ = 0;
  std::uint32_t correlations_before_ = 0, highest_correlation_ = 0;
};

}  // namespace hotwarp::trace
