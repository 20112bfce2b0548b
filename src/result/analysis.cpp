#include "result/analysis.hpp"

#include <array>

#include "base/text.hpp"

namespace hotwarp::inline result {

std::string_view to_string(RunBound bound) {
  return std::array{"kernel", "transfer", "launch", "host", "unknown"}.at(static_cast<std::size_t>(bound));
}

std::string_view to_string(Basis basis) {
  return std::array{"predicted", "hypothesis", "measured"}.at(static_cast<std::size_t>(basis));
}

std::string_view to_string(KernelBound bound) {
  return std::array{"memory", "compute", "latency", "launch", "occupancy", "unknown"}.at(
      static_cast<std::size_t>(bound));
}

std::string_view to_string(TimeBasis basis) {
  return std::array{"wall", "timeline", "stage_timers", "api_total", "kernel_sum"}.at(static_cast<std::size_t>(basis));
}

std::string Finding::key() const {
  std::string place = kernel;
  if (place.empty()) place = cause.kind() == Cause::Kind::kHostWork ? path_text(stage) : "";
  return join({std::string(cause.name()), fix.name, place}, ":");
}

std::string StageStats::path() const { return path_text(path_names); }

const LoopStats* ProcessReport::step_loop() const {
  return loops.empty() ? nullptr : &loops[steady_state ? steady_state->loop.value_or(0) : 0];
}

const StageStats* ProcessReport::step_stage() const {
  const LoopStats* loop = step_loop();
  while (loop != nullptr && loop->stage.empty()) loop = loop->parent ? &loops[*loop->parent] : nullptr;
  const auto stage = loop == nullptr ? stages.end() : std::ranges::find(stages, loop->stage, &StageStats::path_names);
  return stage != stages.end() && stage->time_ns() > time.span_ns.value_or(0) / 2 ? &*stage : nullptr;
}

Analysis as_judged(Analysis analysis) {
  if (analysis.judged_steps() == nullptr) return analysis;
  const Tables& steady = analysis.steady_state->tables;
  for (PlannedChange& change : analysis.diagnosis.plan)
    change.remaining_ns -= analysis.time.span_ns.value_or(0) - steady.time.span_ns.value_or(0);
  static_cast<Tables&>(analysis) = steady;
  return analysis;
}

}  // namespace hotwarp::inline result
