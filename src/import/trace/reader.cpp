// Reads what the tracer writes; inject/tracer/trace_format.hpp describes it.
#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "import/readers.hpp"
#include "import/trace/coverage.hpp"
#include "import/trace/detail.hpp"
#include "import/trace/facts.hpp"
#include "import/trace/memory.hpp"
#include "import/trace/sites.hpp"
#include "model/runs/launchers.hpp"
#include "model/runs/timeline_builder.hpp"

namespace hotwarp::import {
namespace {

using trace::CopyKind;
using trace::Memory;
using trace::Tag;

bool is_own_range(std::string_view range) {
  return range == trace::kFirstStepsRange || range == trace::kRecordingRange;
}

Direction to_direction(CopyKind kind) {
  switch (kind) {
    case CopyKind::kHostToDevice:
    case CopyKind::kHostToArray:
      return Direction::kHostToDevice;
    case CopyKind::kDeviceToHost:
    case CopyKind::kArrayToHost:
      return Direction::kDeviceToHost;
    case CopyKind::kArrayToArray:
    case CopyKind::kArrayToDevice:
    case CopyKind::kDeviceToArray:
    case CopyKind::kDeviceToDevice:
      return Direction::kDeviceToDevice;
    case CopyKind::kHostToHost:
      return Direction::kHostToHost;
    case CopyKind::kPeerToPeer:
      return Direction::kPeerToPeer;
    default:
      return Direction::kUnknown;
  }
}

// The slower side decides.
MemoryKind to_memory_kind(Memory source, Memory target) {
  const auto has = [&](Memory memory) { return source == memory || target == memory; };
  if (has(Memory::kPageable)) return MemoryKind::kPageable;
  if (has(Memory::kPinned)) return MemoryKind::kPinned;
  if (has(Memory::kManaged) || has(Memory::kManagedSymbol)) return MemoryKind::kManaged;
  return has(Memory::kUnknown) ? MemoryKind::kUnknown : MemoryKind::kDevice;
}

// The builder's index for each of the file's numbers, asked for once.
class IndexCache {
 public:
  template <class Make>
  Index get(std::size_t number, Make make) {
    if (number >= indexes_.size()) indexes_.resize(number + 1, kNoIndex);
    return indexes_[number] != kNoIndex ? indexes_[number] : indexes_[number] = make();
  }

 private:
  std::vector<Index> indexes_;
};

class TraceReader {
 public:
  explicit TraceReader(const ImportOptions& options) : verbatim_range_(options.range) { start_afresh(); }

  void read(Tag tag, TraceFields& in) {
    switch (tag) {
      case Tag::kCall:
        return read_call(in);
      case Tag::kLaunch:
      case Tag::kCopy:
      case Tag::kFill:
        return read_work(tag, in);
      case Tag::kPush:
      case Tag::kRangeStart:
        return open_range(tag, in);
      case Tag::kPop:
      case Tag::kRangeEnd:
        return close_range(tag, in);
      case Tag::kSyncTarget:
        return events_->sync_targets.push_back({in.correlation(), in.u32(), in.u32(), in.u32()});
      case Tag::kMigration:
        return read_migration(in);
      case Tag::kPageFaults:
        return read_page_faults(in);
      case Tag::kOverhead:
        return read_overhead(in);
      case Tag::kNewContext: {
        const Nanos time = in.time();
        new_context_of_thread_[in.u32()] = time;
        return;
      }
      case Tag::kProfilerStart:
        return start_profiler(in);
      case Tag::kProfilerStop:
        return coverage_.stop_profiler(in.time());
      case Tag::kAttach:
        events_->detail.note_gap();
        return coverage_.attach(in.clock());
      case Tag::kDetailStart:
        return detailed_.push_back({in.clock(), kLatestTime});
      case Tag::kDetailEnd:
        if (!detailed_.empty()) detailed_.back().end = in.clock();
        return;
      case Tag::kMemoryPeak:
        return events_->memory.add_peak(in.rest());
      case Tag::kMemory:
        return events_->memory.add(in.rest());
      case Tag::kDetach:
        return coverage_.detach(in.clock());
      case Tag::kGraphNode:
        return read_graph_node(in);
      case Tag::kSample:
        return read_sample(in);
      case Tag::kIdleCopy: {
        const std::uint32_t correlation = in.u32();
        return idle_copies_[in.number()].push_back(correlation);
      }
      case Tag::kUsedBuffer:
        return void(idle_copies_.erase(in.number()));
      case Tag::kUntracedCall:
        return read_untraced_call(in);
      default:
        if (!sites_.read(tag, in)) facts_.read(tag, in);
    }
  }

  Profile finish() && {
    for (const auto& [key, stack] : pushed_) {
      for (const OpenRange& range : stack) add_range(range, std::nullopt);
    }
    for (const auto& [id, range] : started_) add_range(range, std::nullopt);
    add_streams();
    Profile profile{.inputs = {{.formats = {{"hotwarp-trace", Tool::kHotwarp}}}},
                    .notices = facts_.notices(events_->builder.has_cuda_events())};
    Timeline& timeline = profile.timelines.emplace_back(std::move(events_->builder).finish(profile.notices));
    timeline.process = facts_.process;
    timeline.site_by_correlation = std::move(events_->call_sites);
    timeline.samples = std::move(events_->samples);
    sites_.finish(timeline);
    events_->memory.finish(sites_, timeline);
    events_->detail.finish(timeline);
    std::sort(timeline.site_by_correlation.begin(), timeline.site_by_correlation.end());
    name_launchers(timeline);
    if (coverage_.has_edges() || !hooked_.empty())
      std::erase_if(timeline.ops, [&](const GpuOp& op) { return op.call == kNoIndex && !timeline.is_migration(op); });
    if (facts_.can_detach) {
      timeline.own_tracing = {
          *facts_.can_detach, coverage_.own_pauses(), std::move(untraced_calls_), std::move(untraced_call_names_),
          detailed_,          std::move(hooked_)};
      std::vector<std::uint32_t>& idle = timeline.own_tracing->idle_copies;
      for (const auto& [buffer, copies] : idle_copies_) idle.insert(idle.end(), copies.begin(), copies.end());
      std::ranges::sort(idle);
      end_before_unfinished_graph(timeline);
    }
    profile.environment = facts_.environment_of(timeline);
    profile.environment.provenance.tracer = Tracer::kCupti;
    profile.environment.provenance.capture_range = coverage_.capture_range();
    return profile;
  }

 private:
  struct SyncRecord {
    std::uint32_t correlation, context, stream_plus_one, event_plus_one;
  };
  struct OpenRange {
    Nanos start;
    std::uint32_t thread;
    std::size_t name;
    bool has_work = false, has_node = false;
  };
  // All that the first cudaProfilerStart throws away.
  struct Events {
    TimelineBuilder builder;
    IndexCache functions = {}, kernels = {}, range_names = {};
    std::vector<SyncRecord> sync_targets = {};
    std::vector<std::pair<std::uint32_t, Index>> call_sites = {};
    std::vector<HostSample> samples = {};
    TraceDetail detail = {};
    TraceMemory memory = {};
  };

  void start_afresh() { events_.emplace(Events{TimelineBuilder({}, verbatim_range_)}); }

  std::uint16_t thread(std::uint32_t id) { return events_->builder.thread(id); }

  // Whether it is one of the ranges that PyTorch opens only because the tracer asked it to describe its operators.
  bool is_detail(const OpenRange& range) const {
    const auto holds = [&](Interval one) { return one.start <= range.start && range.start <= one.end; };
    return std::any_of(detailed_.begin(), detailed_.end(), holds) && contains(facts_.texts[range.name], ", op_id = ");
  }

  // Of the operator that a thread is in, if that names its sizes.
  OpenRange* described_range(std::uint32_t thread_id) {
    OpenRange* range = detailed_.empty() || pushed_[{thread_id, 0}].empty() ? nullptr : &pushed_[{thread_id, 0}].back();
    return range != nullptr && is_detail(*range) && TraceDetail::names_operator(facts_.texts[range->name]) ? range
                                                                                                           : nullptr;
  }

  // A call is written as it returns, when the ranges around it are still open.
  void add_site(std::uint32_t correlation, std::uint32_t thread_id, std::size_t function, Index site) {
    events_->call_sites.emplace_back(correlation, site);
    OpenRange* range = described_range(thread_id);
    if (range == nullptr) return events_->detail.add_call(static_cast<Index>(function));
    const bool is_first = gives_work(api_role(facts_.texts[function])) && !std::exchange(range->has_work, true);
    events_->detail.add_described_call(static_cast<Index>(function), facts_.texts[range->name], is_first);
  }

  void read_graph_node(TraceFields& in) {
    const std::uint64_t node = in.number(), original = in.number();
    if (original != 0) return sites_.copy_node(node, original);
    const Index site = sites_.read_site(in);
    OpenRange* range = in.has_more() ? described_range(in.u32()) : nullptr;
    if (range == nullptr) return sites_.add_node(node, {site});
    sites_.add_node(node, {site, operator_text(facts_.texts[range->name]), !std::exchange(range->has_node, true)});
  }

  void read_call(TraceFields& in) {
    const Interval when = in.span();
    const std::uint32_t correlation = in.correlation(), thread_id = in.u32();
    const std::size_t name = in.number_below(facts_.texts.size());
    if (!coverage_.holds(when.start) || hook_thread_ == thread_id) return;
    // Whichever call first needs a context pays for making it.
    const auto context = new_context_of_thread_.find(thread_id);
    if (context != new_context_of_thread_.end() && when.start <= context->second && context->second <= when.end) {
      events_->builder.add_overhead({when.start, context->second}, Overhead::Kind::kStartUp, thread(thread_id));
      new_context_of_thread_.erase(context);
    }
    const Index function = events_->functions.get(name, [&] { return events_->builder.function(facts_.texts[name]); });
    if (const Index site = in.has_more() ? sites_.read_site(in) : 0) add_site(correlation, thread_id, name, site);
    events_->builder.add_call(when, static_cast<std::uint16_t>(function), thread(thread_id), correlation);
  }

  void read_work(Tag tag, TraceFields& in) {
    const Interval when = in.span();
    const std::uint32_t correlation = in.correlation(), device = in.u32(), stream_id = in.u32();
    if (coverage_.is_early(when.start) || coverage_.is_early_call(correlation)) return;
    TimelineBuilder& builder = events_->builder;
    const Index stream = builder.stream(device, stream_id);
    if (tag == Tag::kLaunch) {
      builder.add_kernel(when, kernel(in), stream, correlation);
    } else {
      builder.add_transfer(when, transfer(tag, in), stream, correlation);
    }
    if (const Index site = in.has_more() ? sites_.site_of_node(in.number()) : 0) builder.set_node_site(site);
  }

  static Transfer transfer(Tag tag, TraceFields& in) {
    Transfer transfer{in.number(), {Direction::kFill, MemoryKind::kDevice}};
    if (tag == Tag::kCopy) {
      transfer.kind.direction = to_direction(in.choice<CopyKind>());
      const auto source = in.choice<Memory>();
      transfer.kind.memory = to_memory_kind(source, in.choice<Memory>());
    }
    return transfer;
  }

  void read_sample(TraceFields& in) {
    const Nanos time = in.clock();
    const std::uint32_t thread_id = in.u32();
    if (coverage_.holds(time) && hook_thread_ != thread_id)
      events_->samples.push_back({time, sites_.read_site(in), thread(thread_id)});
  }

  void read_untraced_call(TraceFields& in) {
    const Nanos time = std::min(kLatestTime, (untraced_calls_.empty() ? 0 : untraced_calls_.back().time) + in.clock());
    const auto kind = in.choice<UntracedCall::Kind>();
    const std::size_t name = in.number_below(facts_.texts.size());
    untraced_calls_.push_back(
        {time, untraced_call_indexes_.get(name, [&] { return untraced_call_names_.intern(facts_.texts[name]); }),
         kind});
  }

  Index kernel(TraceFields& in) {
    const std::size_t number = in.number_below(facts_.kernels.size());
    return events_->kernels.get(number, [&] { return events_->builder.kernel(facts_.launch(number)); });
  }

  void read_migration(TraceFields& in) {
    constexpr std::uint64_t kNoStream = std::numeric_limits<std::uint32_t>::max();
    const Interval when = in.span();
    const std::uint32_t device = in.u32();
    const Transfer transfer{in.number(), {to_direction(in.choice<CopyKind>()), MemoryKind::kUnified}, in.number() != 0};
    if (coverage_.holds(when.start))
      events_->builder.add_transfer(when, transfer, events_->builder.stream(device, kNoStream), 0);
  }

  void read_page_faults(TraceFields& in) {
    const Nanos time = in.time();
    const std::uint32_t gpu = in.u32(), cpu = in.u32();
    if (coverage_.holds(time)) events_->builder.add_page_faults(gpu, cpu);
  }

  void read_overhead(TraceFields& in) {
    const Interval when = in.span();
    const std::uint32_t thread_id = in.u32();
    const auto kind = in.number() != 0 ? Overhead::Kind::kStartUp : Overhead::Kind::kProfiler;
    if (coverage_.holds(when.start)) events_->builder.add_overhead(when, kind, thread(thread_id));
  }

  void open_range(Tag tag, TraceFields& in) {
    const Nanos start = in.time();
    const std::uint32_t thread_id = in.u32();
    const std::uint64_t domain_or_id = in.number();
    const OpenRange range{start, thread_id, in.number_below(facts_.texts.size())};
    if (is_own_range(facts_.texts[range.name])) hook_thread_ = thread_id;
    if (tag == Tag::kPush) return pushed_[{thread_id, domain_or_id}].push_back(range);
    started_[domain_or_id] = range;
  }

  void close_range(Tag tag, TraceFields& in) {
    const Nanos end = in.time();
    if (tag == Tag::kRangeEnd) {
      if (const auto range = started_.extract(in.number())) add_range(range.mapped(), end);
    } else if (std::vector<OpenRange>& stack = pushed_[{in.u32(), in.number()}]; !stack.empty()) {
      add_range(stack.back(), end);
      stack.pop_back();
    }
  }

  void add_range(const OpenRange& range, std::optional<Nanos> end) {
    const auto part = coverage_.clip(range.start, end);
    if (is_own_range(facts_.texts[range.name])) hook_thread_.reset();
    if (!part || is_detail(range)) return;
    TimelineBuilder& builder = events_->builder;
    if (is_own_range(facts_.texts[range.name])) {
      hooked_.push_back({part->start, part->end.value_or(part->start)});
      return builder.add_overhead(hooked_.back(), Overhead::Kind::kStartUp, thread(range.thread));
    }
    const Index name =
        events_->range_names.get(range.name, [&] { return builder.range_name(facts_.texts[range.name]); });
    builder.add_range(part->start, part->end, name, thread(range.thread));
  }

  void start_profiler(TraceFields& in) {
    const Nanos time = in.time();
    const std::uint32_t correlation = in.correlation(), thread_id = in.u32();
    if (!coverage_.has_started_profiler()) start_afresh();
    // The program was not idle in the pause, so like start-up it is kept out of the span.
    if (const auto pause = coverage_.start_profiler(time, correlation))
      events_->builder.add_overhead(*pause, Overhead::Kind::kStopped, thread(thread_id));
  }

  // These name a context, whose own record may come later.
  void add_streams() {
    TimelineBuilder& builder = events_->builder;
    for (const auto& [stream, kind] : facts_.stream_kinds) {
      builder.set_stream_kind(builder.stream(facts_.device_of_context[stream.first], stream.second), kind);
    }
    for (const auto& [correlation, context, stream, event] : events_->sync_targets) {
      builder.add_sync_target(correlation,
                              stream != 0 ? builder.stream(facts_.device_of_context[context], stream - 1) : kNoIndex,
                              event != 0 ? std::optional<std::uint64_t>(event - 1) : std::nullopt);
    }
  }

  std::string verbatim_range_;
  TraceFacts facts_;
  TraceSites sites_{facts_.texts};
  std::optional<Events> events_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<OpenRange>> pushed_;  // By thread and domain.
  std::map<std::uint64_t, OpenRange> started_;
  Coverage coverage_;
  std::vector<Interval> detailed_, hooked_;
  std::optional<std::uint32_t> hook_thread_;
  std::map<std::uint64_t, std::vector<std::uint32_t>> idle_copies_;  // By buffer.
  std::vector<UntracedCall> untraced_calls_;
  StringPool untraced_call_names_;
  IndexCache untraced_call_indexes_;
  std::map<std::uint32_t, Nanos> new_context_of_thread_;
};

}  // namespace

bool is_hotwarp_trace(std::string_view head) { return head.starts_with(trace::kMagic); }

Profile read_hotwarp_trace(ByteSource& source, const ImportOptions& options, const std::string& names) {
  TraceReader reader(options);
  ByteSource rest = ByteSource::from_memory(std::string(trace::kMagic) + static_cast<char>(trace::kVersion) + names);
  for (ByteSource* part : {&source, &rest})
    for_each_trace_record(*part, [&](Tag tag, TraceFields& fields) { reader.read(tag, fields); });
  return std::move(reader).finish();
}

}  // namespace hotwarp::import
