#include "pipeline/trace_reducer.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/pattern.hpp"
#include "base/system/progress.hpp"
#include "diagnose/choosing/diagnose.hpp"
#include "pipeline/process.hpp"
#include "pipeline/run_files.hpp"
#include "pipeline/selection.hpp"

namespace hotwarp::pipeline {
namespace {

// Where a profiler dropped calls along with their work, nothing in the timeline shows where.
bool lost_unknown_events(const Notices& notices) {
  return std::any_of(notices.begin(), notices.end(),
                     [](const Notice& one) { return one.kind == NoticeKind::kDroppedRecords; });
}

}  // namespace

std::optional<std::int64_t> rank_in_path(const std::string& path) {
  static const Pattern kRank(R"((?i)^(?:.*[^a-z])?rank[-_=.]?(\d{1,9})(?:[^\d/][^/]*)?(?:/[^/]*)?$)");
  const auto found = kRank.search(path);
  return found ? std::optional(std::stoll(std::string((*found)[1]))) : std::nullopt;
}

TraceReducer::TraceReducer(const std::vector<std::string>& paths, import::ImportOptions reading, AnalyzeOptions options)
    : reading_(std::move(reading)), options_(std::move(options)) {
  RunFiles run = list_run(paths);
  profile_ = std::move(run.facts);
  shared_environment_ = profile_.environment;
  tracing_ns_per_call_ = profile_.wall.tracing_ns_per_call.value_or(0);
  for (const std::string& path : run.paths) files_.push_back({path, import::file_kind(path)});

  read_ahead();
  counters_.add_trials(run.tried);
}

TraceReducer::TraceReducer(Profile profile, AnalyzeOptions options) : options_(std::move(options)) {
  files_.push_back(
      {profile.inputs.empty() ? "" : profile.inputs.front().path, import::FileKind::kOther, std::move(profile)});
  read_ahead();
}

void TraceReducer::read_ahead() {
  for (File& file : files_) {
    if (file.kind == import::FileKind::kTimeline || file.kind == import::FileKind::kSummary) continue;
    Profile& content = file.content ? *file.content : file.content.emplace(import::load_file(file.path, reading_));
    shared_environment_.absorb(content.environment);
    profile_.absorb({.launches = std::exchange(content.launches, {}), .accesses = std::exchange(content.accesses, {})});
    if (!content.timelines.empty()) file.kind = import::FileKind::kTimeline;
  }
  if (!profile_.launches.empty() || !profile_.accesses.empty()) index_counters();
}

void TraceReducer::index_counters() {
  // Counters in a table may not say how large the GPU is, and a trace does.
  const auto first = std::ranges::find(files_.begin(), files_.end(), import::FileKind::kTimeline, &File::kind);
  const auto& devices = shared_environment_.devices;
  Environment environment = shared_environment_;
  if (first != files_.end() && (devices.empty() || !devices.front().sm_count)) {
    if (!first->content) first->content = import::load_file(first->path, reading_);
    environment.absorb(first->content->environment);
  }
  counters_ = diagnose::CounterIndex(profile_.launches, profile_.accesses, environment);
}

TraceReducer::Result TraceReducer::reduce(File& file) const {
  Result result;
  store::ReducedTrace& trace = result.trace;
  if (file.kind == import::FileKind::kSummary) {
    trace = store::read_summary_file(file.path);
    result.rest = {{{file.path, {{"hotwarp-summary"}}, trace.environment}}, trace.environment, trace.notices};
    return result;
  }
  Profile& rest = result.rest =
      file.content ? *std::exchange(file.content, {}) : import::load_file(file.path, reading_);
  trace = {file.path, choices(), rest.environment};
  if (rest.timelines.size() == 1 && !rest.timelines[0].process.rank) {
    rest.timelines[0].process.rank = rank_in_path(file.path);
  }
  Environment environment = rest.environment;
  environment.absorb(shared_environment_);
  const diagnose::Context context{environment,
                                  options_.min_share_pct,
                                  options_.kernel,
                                  {.ns_per_call = tracing_ns_per_call_},
                                  lost_unknown_events(rest.notices) ? kLatestTime : 0};
  std::vector<Timeline> timelines = std::exchange(rest.timelines, {});
  for_each_in_order(timelines.size(), [&](std::size_t index) -> InOrder {
    Timeline timeline = std::move(timelines[index]);
    if (!options_.range.empty() && !timeline.range_names.find(options_.range)) {
      timelines[index] = {.range_names = std::move(timeline.range_names)};
      return [&, index] { rest.timelines.push_back(std::move(timelines[index])); };
    }
    show_activity(strf("Analysing {}", file.path));
    return [&, report = analyze_process(timeline, options_, counters_, context)]() mutable {
      for (Notice& notice : report.notices) notice.file = file.path;
      trace.processes.push_back(std::move(report));
    };
  });
  trace.notices = rest.notices;
  return result;
}

std::size_t TraceReducer::trace_count() const {
  return std::ranges::count(files_.begin(), files_.end(), import::FileKind::kTimeline, &File::kind);
}

void TraceReducer::for_each_trace(const std::function<void(store::ReducedTrace)>& take) {
  std::vector<Timeline> without_range;
  std::size_t left_out = 0, kept = 0;
  count_progress(0, files_.size());
  for_each_in_order(files_.size(), [&](std::size_t index) -> InOrder {
    return [&, index, result = std::make_shared<Result>(reduce(files_[index]))] {
      left_out += result->rest.timelines.size();
      kept += result->trace.processes.size();
      for (Timeline& names : std::exchange(result->rest.timelines, {})) {
        if (kept == 0) without_range.push_back(std::move(names));
      }
      profile_.absorb(std::move(result->rest));
      if (!result->trace.processes.empty()) take(std::move(result->trace));
      count_progress(index + 1, files_.size());
    };
  });
  count_progress(0, 0);
  if (kept == 0 && left_out > 0) check_range_exists({.timelines = std::move(without_range)}, options_.range);
  if (left_out > 0) {
    profile_.notices.push_back({NoticeKind::kNotUsed, strf("Left out {} without the range '{}'.",
                                                           format_plural(left_out, "process"), options_.range)});
  }
}

}  // namespace hotwarp::pipeline
