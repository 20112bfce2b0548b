#include "compare/results/buffers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"

namespace hotwarp::compare {
namespace {

using recording::Image;
using Type = Buffer::Type;

struct Format {
  std::uint64_t bytes;
  double rounding = 0;     // How far a short sum of its values moves in another order, as a share of them.
  double other_order = 0;  // The same for a long sum, as a share of what the launch added.
};

// The half types are summed in FP32, so only their last two bits move.
Format format_of(Type type, const Buffer& buffer) {
  switch (type) {
    case Type::kHalf:
      return {2, 0x1p-9};
    case Type::kBfloat:
      return {2, 0x1p-6};
    case Type::kFloat:
      return {4, 0x1p-18, Leeway::kOtherOrder};
    case Type::kDouble:
      return {8, 0x1p-46, 1e-10};
    default:
      return {buffer.integer_bytes};
  }
}

template <class Number>
Number number_at(const char* place) {
  Number number;
  std::memcpy(&number, place, sizeof number);
  return number;
}

double value_at(const char* place, Type type, std::uint64_t bytes) {
  if (type == Type::kFloat) return number_at<float>(place);
  if (type == Type::kDouble) return number_at<double>(place);
  if (type == Type::kBfloat) return std::bit_cast<float>(std::uint32_t{number_at<std::uint16_t>(place)} << 16U);
  if (type == Type::kHalf) {
    const std::uint32_t bits = number_at<std::uint16_t>(place), rest = bits & 0x7FFFU;
    const double size = rest > 0x7C00 ? NAN : rest == 0x7C00 ? HUGE_VAL : std::bit_cast<float>(rest << 13U) * 0x1p112;
    return bits == rest ? size : -size;
  }
  return bytes == 1   ? number_at<std::uint8_t>(place)
         : bytes == 2 ? number_at<std::int16_t>(place)
         : bytes == 4 ? number_at<std::int32_t>(place)
                      : static_cast<double>(number_at<std::int64_t>(place));
}

// Calls `visit(offset)` for each element that differs, for as long as that returns true. A chunk holds whole elements,
// but the last of a buffer may reach into the padding.
template <class Visit>
void for_each_difference(const Buffer& buffer, std::uint64_t width, const Image& a, const Image& b, Visit visit) {
  const std::uint64_t end = buffer.offset + buffer.bytes;
  for (std::uint64_t start = buffer.offset, stop = 0; start < end; start = stop) {
    stop = std::min(end, (start / recording::kChunk + 1) * recording::kChunk);
    const char *x = a.at(start), *y = b.at(start);
    if (x == y || std::memcmp(x, y, stop - start) == 0) continue;
    for (std::uint64_t at = start / width * width; at < stop; at += width) {
      const std::uint64_t first = std::max(at, start) - start, last = std::min(at + width, stop) - start;
      if (!std::equal(x + first, x + last, y + first) && !visit(at)) return;
    }
  }
}

constexpr std::size_t kSample = 4096;

// By the values that differ, since a struct may hold integers beside them. Integers and the low halves of doubles read
// as floats of absurd sizes.
Type guess_type(const Buffer& buffer, const Image& a, const Image& b) {
  constexpr double kSmallest = 1e-20, kLargest = 1e20, kNearlyAll = 0.95;  // Random bits pass half of the time.
  for (const Type type : {Type::kFloat, Type::kDouble}) {
    const std::uint64_t width = format_of(type, buffer).bytes;
    std::size_t seen = 0, sound = 0;
    for_each_difference(buffer, width, a, b, [&](std::uint64_t at) {
      const double x = std::abs(value_at(a.at(at), type, width)), y = std::abs(value_at(b.at(at), type, width));
      sound += std::max(x, y) > kSmallest && std::min(x, y) < kLargest ? 1 : 0;
      return ++seen < kSample;
    });
    if (ratio(sound, seen) >= kNearlyAll) return type;
  }
  return Type::kInteger;
}

class BufferJudge {
 public:
  BufferJudge(const Buffer& buffer, const BufferRuns& runs, std::optional<double> tolerance)
      : buffer_(buffer), runs_(runs), original_(runs.originals.front()), tolerance_(tolerance) {
    const auto other =
        std::ranges::find_if(runs.originals, [&](auto& one) { return !is_unchanged(buffer, original_, one); });
    const Image& unlike = other != runs.originals.end() ? *other : runs.candidate;
    type_ = buffer.type != Type::kUnknown ? buffer.type : guess_type(buffer, original_, unlike);
    format_ = format_of(type_, buffer);
  }

  void judge(Ledger& ledger) {
    measure_scales();
    Gaps own;
    for (const Image& other : runs_.originals) own = std::max(own, gaps_to(other, HUGE_VAL));
    const double allowed = std::max(1.0, spread_factor(own.count) * own.worst);
    const Gaps gaps = gaps_to(runs_.candidate, allowed);
    if (own.count > 0 && !(spread_factor(own.count) * own.share < kWidestTelling) && own.worst > 1) {
      ledger.ignored(buffer_.name, "varies from run to run");
      return ledger.doubt(strf("{} varies from run to run by itself", buffer_.name),
                          "Check this edit on the whole program, with `hotwarp run --against`.");
    }
    if (gaps.first) return ledger.differs(difference(*gaps.first, gaps.beyond), kRemedy);
    if (is_written_ && !buffer_.was_rewritten) ledger.compared(buffer_.name, gaps.share, size_ > 0);
  }

 private:
  static constexpr const char* kRemedy =
      "If the edit needs another launch, give --grid and --block; if it is meant to lose precision, --tolerance PCT.";

  struct Gaps {
    double worst = 0;  // As a multiple of what rounding explains.
    double share = 0;
    std::uint64_t count = 0, beyond = 0;
    std::optional<std::uint64_t> first = {};

    bool operator<(const Gaps& other) const { return std::pair(worst, count) < std::pair(other.worst, other.count); }
  };

  double value(const Image& image, std::uint64_t at) const { return value_at(image.at(at), type_, format_.bytes); }
  bool is_all_new() const { return buffer_.was_zeroed || buffer_.was_rewritten; }
  double change(std::uint64_t at) const {
    return std::abs(value(original_, at) - (is_all_new() ? 0 : value(runs_.before, at)));
  }

  // The usual sizes of what the launch wrote, and of what it added. They are medians, since a few huge values, such
  // as the mark of an unreached node, would hide all others.
  void measure_scales() {
    constexpr std::uint64_t kPlaces = 256;
    std::vector<double> sizes, changes;
    const auto note = [&](std::uint64_t at) {
      const double size = std::abs(value(original_, at));
      is_written_ = true;
      if (size > 0 && std::isfinite(size))
        sizes.push_back(size), changes.push_back(std::isfinite(change(at)) ? change(at) : size);
    };
    const std::uint64_t stride = recording::kChunk * recording::chunks_in(buffer_.bytes / kPlaces + 1);
    for (Buffer part = buffer_; part.offset < buffer_.offset + buffer_.bytes; part.offset += stride) {
      part.bytes = std::min(stride, buffer_.offset + buffer_.bytes - part.offset);
      const std::size_t enough = sizes.size() + kSample / kPlaces;
      for (std::uint64_t at = 0; is_all_new() && at < part.bytes && sizes.size() < enough; at += format_.bytes)
        note((part.offset + at) / format_.bytes * format_.bytes);
      for_each_difference(part, format_.bytes, runs_.before, original_,
                          [&](std::uint64_t at) { return note(at), sizes.size() < enough; });
    }
    if (!sizes.empty()) size_ = median(sizes), change_ = median(changes);
  }

  Gaps gaps_to(const Image& other, double allowed) const {
    Gaps gaps;
    for_each_difference(buffer_, format_.bytes, original_, other, [&](std::uint64_t at) {
      const double a = value(original_, at), b = value(other, at), size = std::max(std::abs(a), size_);
      if (type_ != Type::kInteger && (a == b || (std::isnan(a) && std::isnan(b)))) return true;
      const double apart =
          std::isfinite(a - b) ? std::max(std::abs(a - b), type_ == Type::kInteger ? 1.0 : 0.0) : HUGE_VAL;
      const double added = std::isfinite(change(at)) ? std::clamp(change(at), change_, std::max(size, change_)) : size;
      const double explained = !is_written_ || std::isinf(apart)
                                   ? 0
                                   : std::max({format_.rounding * size, format_.other_order * added,
                                               type_ == Type::kInteger ? 0 : tolerance_.value_or(0) * size});
      const double times = explained > 0 ? apart / explained : HUGE_VAL;
      gaps.worst = std::max(gaps.worst, times),
      gaps.share = std::max(gaps.share, std::isinf(times) ? HUGE_VAL : apart / size);
      ++gaps.count;
      if (times > allowed) gaps.first = gaps.first.value_or(at), ++gaps.beyond;
      return true;
    });
    return gaps;
  }

  std::string difference(std::uint64_t at, std::uint64_t count) const {
    const auto shown = [&](const Image& image) {
      return type_ == Type::kInteger ? strf("{:.0f}", value(image, at))
                                     : strf("{:.{}g}", value(image, at), type_ == Type::kDouble ? 13 : 7);
    };
    const std::uint64_t from = std::max(at, buffer_.offset) - buffer_.offset;
    return strf("{} is {}, not {}, at {} {}{}{}", buffer_.name, shown(runs_.candidate), shown(original_),
                buffer_.type == Type::kUnknown ? "byte" : "element",
                buffer_.type == Type::kUnknown ? from : from / format_.bytes,
                count > 1 ? strf(", and {} more differ", format_count(count - 1)) : "",
                is_written_ ? "" : "; the original does not change it");
  }

  const Buffer& buffer_;
  const BufferRuns& runs_;
  const Image& original_;
  std::optional<double> tolerance_;
  Type type_;
  Format format_;
  bool is_written_ = false;
  double size_ = 0, change_ = 0;
};

}  // namespace

bool is_unchanged(const Buffer& buffer, const Image& before, const Image& after) {
  bool is_same = true;
  for_each_difference(buffer, 1, before, after, [&](std::uint64_t /*at*/) { return is_same = false; });
  return is_same;
}

void judge_buffer(const Buffer& buffer, const BufferRuns& runs, std::optional<double> tolerance, Ledger& ledger) {
  BufferJudge(buffer, runs, tolerance).judge(ledger);
}

}  // namespace hotwarp::compare
