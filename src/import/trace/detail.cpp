#include "import/trace/detail.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "base/text.hpp"

namespace hotwarp::import {
namespace {

constexpr std::string_view kSizes = ", sizes = ";

// An operator's name and sizes, without the ids that differ from call to call.
std::string operator_text(std::string_view range) {
  const std::string_view sizes = range.substr(range.find(kSizes) + kSizes.size());
  return std::string(range.substr(0, range.find(','))).append(sizes.substr(0, sizes.find(", input_op_ids")));
}

// From "aten::mm[[4, 8], [8, 2]]". A list of tensors is one operand, with no shape.
Frame operator_frame(std::string_view text) {
  Frame frame{Frame::Kind::kOperator, std::string(text.substr(0, text.find('[')))};
  int depth = 0;
  bool is_in_number = false;
  for (const char letter : text.substr(frame.function.size())) {
    depth += letter == '[' ? 1 : letter == ']' ? -1 : 0;
    if (letter == '[' && depth == 2) frame.operands.emplace_back();
    const bool is_digit = depth == 2 && letter >= '0' && letter <= '9' && !frame.operands.empty();
    if (is_digit && !is_in_number) frame.operands.back().shape.push_back(0);
    if (is_digit) {
      std::int64_t& size = frame.operands.back().shape.back();
      size = std::min<std::int64_t>(size, std::int64_t{1} << 40U) * 10 + (letter - '0');
    }
    is_in_number = is_digit;
  }
  return frame;
}

// The length of the shortest cycle that the list goes through at least twice.
template <class Item>
std::optional<std::ptrdiff_t> period_of(const std::vector<Item>& list) {
  for (std::ptrdiff_t period = 1; 2 * period <= std::ssize(list); ++period) {
    if (std::equal(list.begin() + period, list.end(), list.begin())) return period;
  }
  return std::nullopt;
}

}  // namespace

void TraceDetail::add_described_call(Index function, std::string_view range, bool is_first_work) {
  calls_.push_back({function, stretch_, {operators_.intern(operator_text(range)), is_first_work}});
}

// The places of each line's calls to each function. Native frames do not count, since PyTorch takes other paths while
// it describes its operators.
std::vector<std::vector<std::size_t>> TraceDetail::calls_by_line(const Timeline& timeline) const {
  std::vector<Index> lines;
  for (Index site = 0; site < timeline.sites.size(); ++site) {
    const Frame::Kind kind = timeline.sites.frame_of(site).kind;
    const Index caller = timeline.sites.caller_of(site);
    const bool is_line = kind == Frame::Kind::kPython || kind == Frame::Kind::kBackward;
    lines.push_back(is_line ? site : caller == kNoIndex ? kNoIndex : lines[caller]);
  }
  std::map<std::pair<Index, Index>, std::size_t> numbers;
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t place = 0; place < calls_.size(); ++place) {
    const Index site = timeline.site_by_correlation[place].second, line = site == kNoIndex ? kNoIndex : lines[site];
    const auto [entry, is_new] = numbers.try_emplace({line, calls_[place].function}, groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(place);
  }
  return groups;
}

// A line that serves layers of several sizes goes through them in the same order in each step.
void TraceDetail::finish(Timeline& timeline) const {
  add_memory(timeline);
  if (operators_.size() == 0) return;
  std::vector<Index> frames;
  for (Index text = 0; text < operators_.size(); ++text)
    frames.push_back(timeline.sites.frame(operator_frame(operators_[text])));
  const Index first_work = timeline.sites.frame({Frame::Kind::kFirstWork});
  const auto is_described = [&](std::size_t place) { return calls_[place].description.operator_text != kNoIndex; };
  for (const std::vector<std::size_t>& places : calls_by_line(timeline)) {
    const auto end = std::find_if(places.rbegin(), places.rend(), is_described);
    const auto first = std::find_if_not(end, places.rend(), is_described).base();
    std::vector<Description> seen;
    for (auto place = first; place < end.base(); ++place) seen.push_back(calls_[*place].description);
    const std::optional<std::ptrdiff_t> cycle = period_of(seen);
    if (!cycle) continue;
    const std::ptrdiff_t period = *cycle;
    for (auto place = places.begin(); place != places.end(); ++place) {
      if (period > 1 && calls_[*place].stretch != calls_[*first].stretch) continue;
      Index& own = timeline.site_by_correlation[*place].second;
      const auto [text, is_first_work] = seen[((place - first) % period + period) % period];
      own = timeline.sites.site(own, frames[text]);
      if (is_first_work) own = timeline.sites.site(own, first_work);
    }
  }
}

void TraceDetail::add_memory(Timeline& timeline) const {
  if (peak_.empty()) return;
  const std::vector<std::string_view> lines = split(peak_, '\n');
  MemoryPeak& peak = timeline.memory_peak.emplace(MemoryPeak{number_in(lines.front())});
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const std::vector<std::string_view> words = split(lines[i], '\t');
    Index site = kNoIndex;
    for (const Frame& frame : python_frames(std::span(words).subspan(1))) site = timeline.sites.site(site, frame);
    peak.holders.emplace_back(site, number_in(words.front()));
  }
}

std::int64_t number_in(std::string_view word) { return std::atoll(std::string(word.substr(0, 18)).c_str()); }

std::vector<Frame> python_frames(std::span<const std::string_view> words) {
  std::vector<Frame> frames;
  for (; words.size() >= 3; words = words.subspan(3))
    frames.push_back({Frame::Kind::kPython, std::string(words[1]), std::string(words[0]),
                      static_cast<std::uint32_t>(number_in(words[2]))});
  return frames;
}

}  // namespace hotwarp::import
