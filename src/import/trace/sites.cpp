#include "import/trace/sites.hpp"

#include <algorithm>

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "import/trace/detail.hpp"
#include "model/frame_names.hpp"

namespace hotwarp::import {
namespace {

// To learn their arguments, inject/tracer/pytorch_detail.py passes some operators through Python for a few steps. Those
// calls must have the same stack as in the other steps.
Index without_own_wrapper(const CallSites& sites, Index site) {
  const auto is = [&](Index one, std::string_view file, std::string_view function) {
    return one != kNoIndex && sites.frame_of(one).file.ends_with(file) &&
           sites.frame_of(one).function.ends_with(function);
  };
  if (!is(site, "torch/_ops.py", "redispatch") || !is(sites.caller_of(site), "<string>", "kernel")) return site;
  const Index outer = sites.caller_of(sites.caller_of(site));
  return is(outer, "_dynamo/eval_frame.py", "_fn") ? sites.caller_of(outer) : outer;
}

}  // namespace

bool TraceSites::read(trace::Tag tag, TraceFields& in) {
  using trace::Tag;
  const auto text = [&] { return in.number_below(texts_.size()); };
  if (tag == Tag::kPythonSite || tag == Tag::kNativeSite) {
    sites_.push_back({tag, read_site(in), text(), text(), in.number()});
  } else if (tag == Tag::kBackwardSite) {
    sites_.push_back({tag, read_site(in), text(), 0, 0});
  } else if (tag == Tag::kSymbol) {
    const std::pair place{in.text(), in.number()};
    symbols_[place].push_back({Frame::Kind::kNative, in.text(), in.text(), in.u32(), place.first});
  } else if (tag == Tag::kGeneratedLines) {
    read_generated_lines(in.rest());
  } else if (tag == Tag::kCompiler) {
    compiler_notes_ = in.rest();
  } else if (tag == Tag::kSource) {
    std::string path = in.text();
    sources_[std::move(path)] = source_without_secrets(replace_all(in.rest(), "\ufeff", ""));
  } else {
    return false;
  }
  return true;
}

void TraceSites::add_node(std::uint64_t node, Node facts) {
  const auto [entry, is_new] = node_numbers_.try_emplace(std::move(facts), node_numbers_.size() + 1);
  node_sites_[node] = entry->second;
}

Index TraceSites::site_of_node(std::uint64_t node) const {
  const auto found = node == 0 ? node_sites_.end() : node_sites_.find(node);
  return found == node_sites_.end() ? 0 : found->second;
}

void TraceSites::read_generated_lines(std::string_view text) {
  for (const std::string_view row : split(text, '\n')) {
    const std::vector<std::string_view> words = split(row, '\t');
    if (words.size() >= 2)
      origins_[std::string(words[0])][number_in(words[1])] = python_frames(std::span(words).subspan(2));
  }
}

void TraceSites::add_compiler_notes(Timeline& timeline) const {
  for (const std::string_view row : split(compiler_notes_, '\n')) {
    const std::vector<std::string_view> words = split(row, '\t');
    if (words.size() < 6) continue;
    timeline.compiler_notes.push_back(
        {words[0] == "recompile", timeline.sites.site(kNoIndex, python_frames(std::span(words).subspan(1, 3)).front()),
         without_secrets(words[5]), 1000 * std::clamp<Nanos>(number_in(words[4]), 0, Nanos{1} << 36U)});
  }
}

std::vector<Frame> TraceSites::python_frames_of(const Frame& frame) const {
  std::vector<Frame> frames{frame};
  const auto file = origins_.find(frame.file);
  if (file == origins_.end()) return frames;
  const auto next = file->second.upper_bound(frame.line);
  if (next != file->second.begin()) std::ranges::copy(std::prev(next)->second, std::back_inserter(frames));
  return frames;
}

std::vector<Frame> TraceSites::frames_of(const Site& site) const {
  const std::string &first = texts_[site.first_text], &second = texts_[site.second_text];
  if (site.tag == trace::Tag::kBackwardSite) return {{Frame::Kind::kBackward, backward_node_name(first)}};
  if (site.tag == trace::Tag::kPythonSite)
    return python_frames_of({Frame::Kind::kPython, second, first, static_cast<std::uint32_t>(site.number)});
  const auto named = symbols_.find({first, site.number});
  if (named == symbols_.end())
    return {{.kind = Frame::Kind::kNative, .module = first, .build_id = second, .address = site.number}};
  std::vector<Frame> frames;
  for (const Frame& frame : named->second) frames.push_back(as_operator(frame).value_or(frame));
  // Without a line, only its address tells one call in a function from another.
  if (frames.back().line == 0 && classify(frames.back()).is_users) frames.back().address = site.number;
  return frames;
}

void TraceSites::finish(Timeline& timeline) {
  CallSites& sites = timeline.sites;
  sites.sources = std::move(sources_);
  std::map<std::tuple<trace::Tag, std::size_t, std::size_t, std::uint64_t>, std::vector<Index>> known;
  std::vector<Index> renumbered{kNoIndex};
  for (const Site& site : sites_) {
    const auto [entry, is_new] = known.try_emplace({site.tag, site.first_text, site.second_text, site.number});
    if (is_new) {
      for (const Frame& frame : frames_of(site)) entry->second.push_back(sites.frame(frame));
    }
    Index inner = renumbered[site.caller];
    for (const Index frame : entry->second) inner = add_frame(sites, inner, frame);
    renumbered.push_back(without_own_wrapper(sites, inner));
  }
  for (auto& [correlation, site] : timeline.site_by_correlation) site = renumbered[site];
  for (HostSample& sample : timeline.samples) sample.site = renumbered[sample.site];
  std::erase_if(timeline.samples, [](const HostSample& sample) { return sample.site == kNoIndex; });
  std::sort(timeline.samples.begin(), timeline.samples.end(), [](auto& a, auto& b) { return a.time < b.time; });
  std::vector<Index> of_nodes(node_numbers_.size() + 1, kNoIndex);
  for (const auto& [node, number] : node_numbers_) {
    Index& site = of_nodes[number] = renumbered[node.site];
    if (!node.operator_text.empty()) site = sites.site(site, operator_frame(node.operator_text));
    if (node.is_first_work) site = sites.site(site, Frame{Frame::Kind::kFirstWork});
  }
  for (GpuOp& op : timeline.ops) op.node_site = of_nodes[op.node_site] + 1;
  add_compiler_notes(timeline);
}

}  // namespace hotwarp::import
