#include "import/pytorch/stacks.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::import {
namespace {

constexpr std::string_view kBackwardPrefix = "autograd::engine::evaluate_function: ";

// From "4,8," or "[1, 1]" or "[True, False]".
std::vector<std::int64_t> whole_numbers(std::string_view list) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view item : split(list.substr(list.starts_with('[') ? 1 : 0), ',')) {
    const std::string_view word = trim(item);
    const bool is_flag = starts_with_any(word, {"True", "False"});
    if (const auto number = is_flag ? std::optional<std::int64_t>(word.front() == 'T') : trace_integer(word))
      numbers.push_back(*number);
  }
  return numbers;
}

std::vector<Operand> parse_operands(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '|');
  if (parts.size() != 4 || parts[0].empty()) return {};
  const std::vector<std::string_view> shapes = split(parts[0].substr(1), ';'), types = split(parts[1], ';'),
                                      values = split(parts[2], ';'), strides = split(parts[3], ';');
  std::vector<Operand> operands(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    operands[i].shape = whole_numbers(shapes[i]);
    if (i < types.size() && !operands[i].shape.empty()) operands[i].type = to_lower(replace_all(types[i], "c10::", ""));
    if (i < values.size()) operands[i].values = whole_numbers(values[i]);
    if (i + 1 < strides.size()) operands[i].strides = whole_numbers(strides[i + 1]);
  }
  return operands;
}

// "train.py(12): step", where 12 is the line of its `def`; or "nn.Module: Linear_3".
std::optional<Frame> python_frame(std::string_view name) {
  static const Pattern kFunction(R"(^(.+)\((\d{1,9})\): (.+)$)"), kModule(R"(^nn\.Module: (.+?)(_\d+)?$)");
  if (const auto found = kModule.search(name)) return Frame{Frame::Kind::kModule, std::string((*found)[1])};
  const auto found = kFunction.search(name);
  if (!found) return std::nullopt;
  return Frame{Frame::Kind::kPython, std::string((*found)[3]), std::string((*found)[1]),
               static_cast<std::uint32_t>(trace_integer((*found)[2]).value_or(0))};
}

std::optional<Frame> frame_of(const TraceEvent& event) {
  if (event.kind == TraceEvent::Kind::kFunction) return python_frame(event.name);
  if (event.kind == TraceEvent::Kind::kAnnotation) return Frame{Frame::Kind::kOptimiser, std::string(event.name)};
  if (event.name.starts_with(kBackwardPrefix))
    return Frame{Frame::Kind::kBackward, std::string(event.name.substr(kBackwardPrefix.size()))};
  return Frame{
      .kind = Frame::Kind::kOperator, .function = std::string(event.name), .operands = parse_operands(event.operands)};
}

}  // namespace

void PytorchStacks::add(const TraceEvent& event, Interval when, std::uint16_t thread) {
  if (event.kind == TraceEvent::Kind::kMemory)
    return allocations_.push_back(
        {when.start, event.allocating_device, event.address, event.allocated_bytes, event.bytes_in_use, thread});
  // Of the annotations, only the optimiser's is a frame. Built-in functions are left out because each name holds an
  // address, so the number of names is unbounded.
  if (event.kind == TraceEvent::Kind::kAnnotation ? !event.name.starts_with("Optimizer.step")
                                                  : event.name.starts_with("<built-in"))
    return;
  const Index text =
      event.operands.empty() ? texts_.intern(event.name) : texts_.intern(std::string(event.name) + event.operands);
  if (text == frame_of_text_.size()) {
    const std::optional<Frame> frame = frame_of(event);
    frame_of_text_.push_back(frame ? sites_.frame(*frame) : kNoIndex);
  }
  has_python_ |= event.kind == TraceEvent::Kind::kFunction;
  if (frame_of_text_[text] != kNoIndex)
    spans_.push_back(
        {when, frame_of_text_[text], static_cast<std::uint32_t>(event.node_number.value_or(-1) + 1), thread});
}

// The stack of each thread, as time moves forward.
class PytorchStacks::Walk {
 public:
  Walk(PytorchStacks& stacks, std::size_t threads) : spans_(stacks.spans_), sites_(stacks.sites_), open_(threads) {}

  // After `site_during` for a call that gives the GPU work.
  Index site_of_work(std::uint16_t thread) {
    Open& inner = open_[thread].back();
    const bool is_first =
        !std::exchange(inner.has_work, true) && sites_.frame_of(inner.site).kind == Frame::Kind::kOperator;
    return is_first ? sites_.site(inner.site, first_work_) : inner.site;
  }

  Index site_during(Interval when, std::uint16_t thread) {
    for (; !spans_.empty() && spans_.front().start <= when.start; spans_.pop_front()) enter(spans_.front());
    std::vector<Open>& open = open_[thread];
    while (!open.empty() && open.back().end < when.end) open.pop_back();
    return site_of(open, open.size());
  }

 private:
  // Most operators launch nothing, so a site is made only when it is asked for.
  struct Open {
    Nanos end;
    Index frame, site = kNoIndex;
    bool has_work = false;
  };

  Index site_of(std::vector<Open>& open, std::size_t depth) {
    std::size_t known = depth;
    while (known > 0 && open[known - 1].site == kNoIndex) --known;
    for (; known < depth; ++known)
      open[known].site = sites_.site(known > 0 ? open[known - 1].site : kNoIndex, open[known].frame);
    return depth > 0 ? open[depth - 1].site : kNoIndex;
  }

  void enter(const Span& span) {
    constexpr std::size_t kDeepest = 512;
    std::vector<Open>& open = open_[span.thread];
    while (!open.empty() && open.back().end <= span.start) open.pop_back();
    if (open.size() == kDeepest) return;
    const auto is = [&](Index frame, Frame::Kind kind) { return sites_.frames()[frame].kind == kind; };
    Index site = kNoIndex;
    if (is(span.frame, Frame::Kind::kBackward)) {
      // A node without a number accumulates the gradient that the node before it made, and so keeps that one's line.
      const auto forward = forward_lines_.find(span.node_number_plus_one);
      if (span.node_number_plus_one != 0) last_line_ = forward != forward_lines_.end() ? forward->second : kNoIndex;
      site = sites_.site(last_line_, span.frame);
    } else if (span.node_number_plus_one != 0 && (open.empty() || !is(open.back().frame, Frame::Kind::kBackward))) {
      // An operator that makes no autograd node has the next node's number, so the last with a number made that node.
      std::size_t depth = open.size();
      while (depth > 0 && is(open[depth - 1].frame, Frame::Kind::kOperator)) --depth;
      if (depth > 0) forward_lines_[span.node_number_plus_one] = site_of(open, depth);
    }
    open.push_back({span.end, span.frame, site});
  }

  std::deque<Span>& spans_;
  CallSites& sites_;
  std::vector<std::vector<Open>> open_;
  std::unordered_map<std::uint32_t, Index> forward_lines_;
  Index last_line_ = kNoIndex, first_work_ = sites_.frame({Frame::Kind::kFirstWork});
};

void PytorchStacks::finish(Timeline& timeline) && {
  // The gaps between calls are sampled, to tell which lines the host spent them in.
  constexpr Nanos kSampleEveryNs = 250'000, kMostInAGap = 64;
  std::stable_sort(spans_.begin(), spans_.end(),
                   [](const Span& a, const Span& b) { return a.start != b.start ? a.start < b.start : a.end > b.end; });
  std::stable_sort(allocations_.begin(), allocations_.end(), [](auto& a, auto& b) { return a.time < b.time; });
  Walk walk(*this, timeline.threads.size());
  std::vector<Index> allocation_sites;
  const auto site_during = [&](Interval when, std::uint16_t thread) {
    while (allocation_sites.size() < allocations_.size() && allocations_[allocation_sites.size()].time <= when.start) {
      const MemoryEvent& next = allocations_[allocation_sites.size()];
      allocation_sites.push_back(walk.site_during({next.time, next.time}, next.thread));
    }
    return walk.site_during(when, thread);
  };
  Nanos reach = timeline.calls.empty() ? 0 : timeline.calls.front().start;
  for (const ApiCall& call : timeline.calls) {
    const Nanos every_ns = std::max(kSampleEveryNs, (call.start - reach) / kMostInAGap);
    for (Nanos time = reach + every_ns; has_python_ && time < call.start; time += every_ns) {
      if (const Index site = site_during({time, time}, call.thread); site != kNoIndex)
        timeline.samples.push_back({time, site, call.thread});
    }
    reach = std::max(reach, call.end);
    const Index site = site_during(call, call.thread);
    if (site == kNoIndex || call.correlation == 0) continue;
    timeline.site_by_correlation.emplace_back(call.correlation,
                                              gives_work(timeline.role(call)) ? walk.site_of_work(call.thread) : site);
  }
  if (!allocations_.empty()) site_during({kLatestTime, kLatestTime}, 0);
  std::sort(timeline.site_by_correlation.begin(), timeline.site_by_correlation.end());
  add_memory(allocation_sites, timeline);
  timeline.sites = std::move(sites_);
}

void PytorchStacks::add_memory(const std::vector<Index>& sites, Timeline& timeline) const {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 42U;
  std::map<std::int64_t, MemoryHistory> gpus;
  std::map<std::pair<std::int64_t, std::int64_t>, std::size_t> live;
  Nanos time = -kLatestTime;
  for (std::size_t i = 0; i < allocations_.size(); ++i) {
    const MemoryEvent& event = allocations_[i];
    if (event.bytes == 0 || std::max(std::abs(event.bytes / 2), std::abs(event.in_use / 2)) > kMostBytes) continue;
    time = std::max(time + 1, event.time);
    const auto [gpu, is_new] =
        gpus.try_emplace(event.device, MemoryHistory{static_cast<std::uint32_t>(event.device), time});
    std::vector<Allocation>& all = gpu->second.allocations;
    gpu->second.end = time;
    if (is_new) all.push_back({.bytes = std::max<std::int64_t>(0, event.in_use - event.bytes)});  // What was there.
    if (event.bytes > 0) {
      live[{event.device, event.address}] = all.size();
      all.push_back({.start = time, .bytes = event.bytes, .site = sites[i]});
    } else if (const auto made = live.extract({event.device, event.address})) {
      all[made.mapped()].end = time;
    } else {
      const std::int64_t bytes = std::min(-event.bytes, all.front().bytes);
      all.front().bytes -= bytes;
      all.push_back({.end = time, .bytes = bytes});
    }
  }
  for (auto& [device, history] : gpus) timeline.memory.push_back(std::move(history));
}

}  // namespace hotwarp::import
