#include "measure/scope.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"
#include "measure/startup.hpp"

namespace hotwarp::measure {
namespace {

// What threads did at the times `open`, and the work that they launched then. Work that no call launched, such as a
// page migration, belongs if it started in `running`, or beside launched work.
View within(View view, const TimeSet& open, const TimeSet& running) {
  std::vector<Index> numbers(view.calls.size(), kNoIndex);
  TimeSet::Cursor at(open);
  view.calls = view.calls.where([&, shown = Index{0}](const ApiCall& call, Index index) mutable {
    if (at.contains(call.start)) numbers[index] = shown++;
    return numbers[index] != kNoIndex;
  });
  view.sync_targets = view.sync_targets.where(
      [&](SyncTarget& target, Index /*index*/) { return (target.call = numbers[target.call]) != kNoIndex; });
  bool has_unlaunched = false;
  view.ops = view.ops.where([&](GpuOp& op, Index /*index*/) {
    has_unlaunched |= op.call == kNoIndex;
    return op.call == kNoIndex || (op.call = numbers[op.call]) != kNoIndex;
  });
  if (!has_unlaunched) return view;
  TimeSet launched;
  for (const GpuOp& op : view.ops) {
    if (op.call != kNoIndex) launched.append(op);
  }
  view.ops = view.ops.where([&](const GpuOp& op, Index /*index*/) {
    return op.call != kNoIndex || (view.calls.empty() ? open : running).contains(op.start) ||
           (view.is_migration(op) && launched.contains(op.start));
  });
  return view;
}

Selection<Range> ranges_within(const View& view, const TimeSet& open, std::optional<Index> own_name = {}) {
  TimeSet::Cursor at(open);
  return view.ranges.where(
      [&](const Range& one, Index /*index*/) { return one.name == own_name || at.within(one) > 0; });
}

View view_of_instances(const View& wider, const std::string& range, Scope& scope) {
  const auto name = wider.range_names.find(range);
  for (const Range& instance : wider.ranges) {
    if (instance.name != name) continue;
    scope.host.append(instance);
    ++scope.range_instances;
  }
  View view = within(wider, scope.host, scope.host);
  view.ranges = ranges_within(wider, scope.host, name);
  return view;
}

}  // namespace

Nanos start_of(const View& timeline) {
  const auto first = [](const auto& events) { return events.empty() ? kLatestTime : events.front().start; };
  return std::min({first(timeline.calls), first(timeline.ops), first(timeline.ranges)});
}

Interval extent_of(const View& timeline) {
  Interval whole{start_of(timeline), -kLatestTime};
  const auto widen = [&](const auto& events) {
    for (const Interval& event : events) whole.end = std::max(whole.end, event.end);
  };
  widen(timeline.calls);
  widen(timeline.ops);
  widen(timeline.ranges);
  return whole.start <= whole.end ? whole : Interval{};
}

ScopedView view_of_range(const View& wider, const std::string& range) {
  Scope scope;
  // Start-up is told from the whole run: within a range, every kernel would seem to be launched for the first time.
  TimeSet loading, setup, stopped;
  run_together({[&] { loading = loading_times(wider); },
                [&] {
                  if (!range.empty()) return;
                  const Interval whole = extent_of(wider);
                  scope.host.append(whole);
                  setup = setup_times(wider, whole);
                }});
  View timeline = range.empty() ? wider : view_of_instances(wider, range, scope);
  const Nanos with_pauses_ns = scope.host.duration();
  scope.host = scope.host - without_busy_times(TimeSet(timeline.whole.pauses()), timeline);
  const Nanos with_startup_ns = scope.host.duration();
  scope.paused_ns = with_pauses_ns - with_startup_ns;
  scope.host = scope.host - without_busy_times(loading + setup, timeline);
  scope.startup_ns = with_startup_ns - scope.host.duration();
  scope.span = range.empty() ? scope.host : with_busy_times(scope.host, timeline);
  for (const Overhead& overhead : timeline.overheads) {
    if (overhead.kind == Overhead::Kind::kStopped) stopped.append(overhead);
  }
  scope.host = scope.host - stopped;
  return {std::move(timeline), std::move(scope)};
}

ScopedView view_of_steps(const ScopedView& wider, const TimeSet& launching, const TimeSet& running) {
  const Scope& whole = wider.scope;
  View timeline = within(wider.timeline, launching, running);
  timeline.ranges = ranges_within(timeline, launching);
  const bool has_range = whole.range_instances > 0;
  Scope scope{.range_instances = std::max<std::uint64_t>(whole.range_instances, 1)};
  scope.span = with_busy_times(has_range ? running & whole.span : running, timeline);
  scope.host = has_range ? launching & whole.host : launching;
  return {std::move(timeline), std::move(scope)};
}

std::optional<Scope> without_input_setup(const ScopedView& view) {
  const View& timeline = view.timeline;
  const TimeSet pauses = input_setup_times(timeline);
  if (pauses.duration() == 0) return std::nullopt;
  Scope scope = view.scope;
  const Nanos with_setup_ns = scope.span.duration();
  const TimeSet idle = without_busy_times(pauses, timeline);
  scope.host = scope.host - idle;
  scope.span = scope.span - idle;
  scope.startup_ns += with_setup_ns - scope.span.duration();
  return scope.span.duration() < with_setup_ns ? std::optional(std::move(scope)) : std::nullopt;
}

ScopedView squeezed(ScopedView view) {
  View& timeline = view.timeline;
  Scope& scope = view.scope;
  const auto squeeze = [&](auto& events) {
    TimeSet::Cursor span(scope.span);
    events = events.where([&](Interval& event, Index /*index*/) {
      event = {span.before(event.start), TimeSet::Cursor(span).before(event.end)};
      return true;
    });
  };
  run_together({[&] { squeeze(timeline.ranges); }, [&] { squeeze(timeline.calls); }, [&] { squeeze(timeline.ops); }});
  squeeze(timeline.overheads);
  TimeSet::Cursor span(scope.span);
  timeline.samples = timeline.samples.where([&](HostSample& sample, Index /*index*/) {
    return span.contains(std::exchange(sample.time, span.before(sample.time)));
  });
  TimeSet host;
  for (const Interval one : scope.host.intervals()) host.append({span.before(one.start), span.before(one.end)});
  scope.host = std::move(host);
  scope.span = TimeSet({{0, scope.span.duration()}});
  return view;
}

}  // namespace hotwarp::measure
