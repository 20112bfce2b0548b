#include "import/trace/memory.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "import/trace/detail.hpp"

namespace hotwarp::import {
namespace {

// No GPU has as much, and a million such blocks still add up.
std::int64_t bytes_in(std::string_view word) {
  return std::clamp<std::int64_t>(number_in(word), 0, std::int64_t{1} << 42U);
}

std::optional<MemoryRole> role_named(std::string_view name) {
  for (const MemoryRole role : {MemoryRole::kParameters, MemoryRole::kGradients, MemoryRole::kOptimiser}) {
    if (to_string(role) == name) return role;
  }
  return std::nullopt;
}

void read_fact(std::span<const std::string_view> words, AllocationFailure& failure) {
  static const std::map<std::string_view, std::int64_t AllocationFailure::*> kNumbers{
      {"allowed", &AllocationFailure::allowed_bytes},
      {"gradients to come", &AllocationFailure::gradients_to_come},
      {"state to come", &AllocationFailure::state_to_come},
      {"fp32 parameters", &AllocationFailure::fp32_parameter_bytes},
      {"optimisers", &AllocationFailure::optimisers},
      {"creates graph", &AllocationFailure::creates_graph},
      {"scores", &AllocationFailure::score_bytes},
      {"inputs reached", &AllocationFailure::inputs_reached},
      {"infers", &AllocationFailure::infers},
      {"evaluates", &AllocationFailure::evaluates},
      {"parameters reached", &AllocationFailure::parameters_reached},
      {"parameters trained", &AllocationFailure::parameters_trained}};
  if (const auto known = kNumbers.find(words[1]); known != kNumbers.end()) failure.*known->second = bytes_in(words[2]);
  if (words[1] == "longest list") failure.longest_list = {std::string(words.back()), bytes_in(words[2])};
  if (words[1] == "longest graph") failure.longest_graph = {std::string(words.back()), bytes_in(words[2])};
}

void read_peak(std::string_view text, Timeline& timeline) {
  const std::vector<std::string_view> rows = split(text, '\n');
  std::vector<Allocation>& all = timeline.memory.emplace_back().allocations = {{.bytes = bytes_in(rows.front())}};
  for (const std::string_view row : std::span(rows).subspan(1)) {
    const std::vector<std::string_view> words = split(row, '\t');
    Allocation held{.bytes = std::min(bytes_in(words.front()), all.front().bytes)};
    for (const Frame& frame : python_frames(std::span(words).subspan(1)))
      held.site = timeline.sites.site(held.site, frame);
    all.front().bytes -= held.bytes;
    all.push_back(held);
  }
}

}  // namespace

void TraceMemory::finish(const TraceSites& sites, Timeline& timeline) const {
  if (!peak_.empty()) read_peak(peak_, timeline);
  std::vector<Index> numbers;
  bool has_roles = false;
  const auto site_in = [&](std::string_view word) {
    const auto number = static_cast<std::size_t>(number_in(word) - 1);
    return number < numbers.size() ? numbers[number] : kNoIndex;
  };
  const auto time_in = [](std::string_view word, Nanos if_zero) {
    return number_in(word) > 0 ? number_in(word) : if_zero;
  };
  for (const std::string_view row : split(std::string_view(text_).substr(0, text_.rfind('\n')), '\n')) {
    const std::vector<std::string_view> words = split(row, '\t');
    const auto is = [&](std::string_view kind, std::size_t fields) {
      return words[0] == kind && words.size() > fields;
    };
    if (is("history", 0)) {
      numbers.clear(), timeline.memory.clear(), has_roles = words.size() == 1;
    } else if (is("site", 4)) {
      Index site = site_in(words[1]);
      for (const Frame& frame : sites.python_frames_of(python_frames(std::span(words).subspan(2)).front()))
        site = timeline.sites.site(site, frame);
      numbers.push_back(site);
    } else if (is("gpu", 5)) {
      timeline.memory.push_back({static_cast<std::uint32_t>(number_in(words[1])),
                                 time_in(words[2], 0),
                                 time_in(words[3], 0),
                                 {},
                                 bytes_in(words[4])});
      timeline.memory.back().has_roles = has_roles;
      if (bytes_in(words[5]) > 0) timeline.memory.back().limit_bytes = bytes_in(words[5]);
    } else if (timeline.memory.empty()) {
      continue;
    } else if (MemoryHistory& gpu = timeline.memory.back(); is("block", 5)) {
      gpu.allocations.push_back({time_in(words[1], -kLatestTime), time_in(words[2], kLatestTime), bytes_in(words[3]),
                                 site_in(words[4]), role_named(words[5]), words[5] == "recomputed"});
    } else if (is("failure", 2)) {
      gpu.failure = {bytes_in(words[1]), site_in(words[2])};
    } else if (is("fact", 2) && gpu.failure) {
      read_fact(words, *gpu.failure);
    }
  }
}

}  // namespace hotwarp::import
