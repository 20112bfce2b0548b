#include "import/trace/detail.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "base/text.hpp"

namespace hotwarp::import {
namespace {

constexpr std::string_view kSizes = ", sizes = ";

// From "[[4, 8], [8, 2]]". A list within a list, as of tensors, gives no numbers.
std::vector<std::vector<std::int64_t>> lists_in(std::string_view text) {
  std::vector<std::vector<std::int64_t>> lists;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    depth += text[at] == '[' ? 1 : text[at] == ']' ? -1 : 0;
    if (text[at] == '[' && depth == 2) lists.emplace_back();
    if (depth == 2 && contains("[ ", text.substr(at, 1)) && !lists.empty() &&
        contains("-0123456789", text.substr(at + 1, 1)))
      lists.back().push_back(std::min(number_in(text.substr(at + 1)), std::int64_t{1} << 44U));
  }
  return lists;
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

std::string operator_text(std::string_view range) {
  const std::string_view sizes = range.substr(range.find(kSizes) + kSizes.size());
  return std::string(range.substr(0, range.find(','))).append(sizes.substr(0, sizes.find(", input_op_ids")));
}

Frame operator_frame(std::string_view text) {
  Frame frame{Frame::Kind::kOperator, std::string(text.substr(0, text.find('[')))};
  const std::size_t end = std::min(text.size(), text.find(", values = "));
  for (std::vector<std::int64_t>& shape : lists_in(text.substr(0, end))) {
    std::erase_if(shape, [](std::int64_t size) { return size < 0; });
    frame.operands.push_back({std::move(shape), ""});
  }
  std::vector<std::vector<std::int64_t>> values = lists_in(text.substr(end));
  for (std::size_t i = 0; i < std::min(values.size(), frame.operands.size()); ++i)
    frame.operands[i].values = std::move(values[i]);
  return frame;
}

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

std::int64_t number_in(std::string_view word) { return std::atoll(std::string(word.substr(0, 18)).c_str()); }

std::vector<Frame> python_frames(std::span<const std::string_view> words) {
  std::vector<Frame> frames;
  for (; words.size() >= 3; words = words.subspan(3))
    frames.push_back({Frame::Kind::kPython, std::string(words[1]), std::string(words[0]),
                      static_cast<std::uint32_t>(number_in(words[2]))});
  return frames;
}

}  // namespace hotwarp::import
