// The order of the analysis report, and its opening and closing lines.
#include <algorithm>
#include <array>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/next_action.hpp"

namespace hotwarp::report {
namespace {

std::string span_phrase(const Analysis& analysis) {
  std::string span = duration_phrase(analysis.time.span_ns);
  const std::string range = analysis.range.empty() ? "" : strf(" in `{}`", analysis.range);
  switch (analysis.time.basis) {
    case TimeBasis::kTimeline:
      if (analysis.time.untraced_span_ns && duration_phrase(analysis.time.untraced_span_ns) != span)
        return strf("{} untraced{} ({} traced)", duration_phrase(analysis.time.untraced_span_ns), range, span);
      return span + (!range.empty() ? range : analysis.time.untraced_span_ns ? " untraced" : " traced");
    case TimeBasis::kStageTimers:
      return span + (range.empty() ? " by stage timers" : range);
    case TimeBasis::kWall:
      return span + " of wall time";
    case TimeBasis::kApiTotal:
      return span + " in CUDA calls (a summary has no timeline)";
    case TimeBasis::kKernelSum:
      return strf("{} of kernel time{} (no timeline)", span, range);
  }
  return span;
}

void add_headline(const Analysis& analysis, Document& document) {
  std::vector<std::string> parts;
  const Environment& environment = analysis.environment;
  if (!environment.gpu().empty()) {
    parts.push_back((environment.devices.size() > 1 ? strf("{} x ", environment.devices.size()) : "") +
                    environment.gpu());
  }
  if (!analysis.ranks.empty()) parts.push_back(strf("slowest of {} processes", analysis.ranks.size()));
  const std::optional<SteadyState>& steps = analysis.steady_state;
  if (steps && (steps->is_judged || steps->source == StepSource::kTimers)) {
    parts.push_back(steps_phrase(analysis));
  } else if (analysis.time.span_ns) {
    const bool has_no_step = analysis.was_searched_for_steps && !steps && analysis.time.gpu_busy_ns > 0;
    const char* why = analysis.loops.empty() ? ", in which little or nothing repeats" : ", with no steady step";
    const bool is_marked = analysis.provenance().capture_range == CaptureRange::kFromProfilerStart;
    parts.push_back(span_phrase(analysis) + (is_marked ? " from cudaProfilerStart" : "") + (has_no_step ? why : ""));
  }
  // Like the time before it and the bound after it, this leaves out what tracing added.
  if (const TimeBreakdown& time = analysis.time; time.gpu_busy_ns) {
    const auto span_ns = time.untraced_span_ns ? std::max(time.untraced_span_ns, time.gpu_busy_ns) : time.span_ns;
    parts.push_back("GPU busy " + display_text(share_of(time.gpu_busy_ns, span_ns)));
  }
  if (analysis.bound != RunBound::kUnknown) parts.push_back("bound by " + bound_phrase(analysis.bound));
  if (!parts.empty()) document.add(Paragraph{join(parts, " · "), Tone::kStrong}, Block::Tag::kHeadline);
}

void add_sanitizer(const std::optional<SanitizerLog>& log, Document& document) {
  if (!log) return;
  if (log->clean) return document.add(Paragraph{"compute-sanitizer found no errors.", Tone::kGood});
  const std::string what = log->errors > 0 ? "found " + format_plural(log->errors, "error") : "did not see a clean run";
  document.add(
      Paragraph{strf("compute-sanitizer {}. Fix that first: correctness comes before speed.", what), Tone::kBad});
  Facts messages;
  for (const std::string& message : log->messages) messages.facts.push_back({"", message, kVerbatim});
  if (!messages.facts.empty()) document.add(messages);
}

std::string time_list(const PerStep& each, std::initializer_list<std::pair<const char*, std::optional<Nanos>>> times) {
  std::vector<std::string> parts;
  for (const auto& [label, ns] : times) {
    if (ns > 0) parts.push_back(strf("{} {}", label, duration_phrase(each(ns.value_or(0)))));
  }
  return join(parts, " · ") + (parts.empty() || !each.has_steps() ? "" : " in a traced step");
}

std::string step_phrase(const StageStats& step) {
  const Spread& spread = *step.spread;
  std::string text = strf("`{}` takes the host {} (median; {} to {})", step.name(), format_duration(spread.median_ns),
                          format_duration(spread.min_ns), format_duration(spread.max_ns));
  if (spread.median_gpu_ns) text += strf(" and launches {} of GPU work", duration_phrase(spread.median_gpu_ns));
  if (spread.outliers.empty()) return text;
  return text +
         strf("; {} (worst: call {})", format_plural(spread.outlier_count, "outlier"), spread.outliers.front().call);
}

void add_time(const Analysis& analysis, Detail detail, Document& document) {
  const TimeBreakdown& time = analysis.time;
  if (time.basis == TimeBasis::kKernelSum && !time.transfer_ns) return;
  Facts block;
  const PerStep each(analysis);
  block.add(Need::kHigh, "GPU",
            time_list(each, {{"kernels", time.kernel_ns},
                             {"graphs", time.graph_ns},
                             {"copies and memsets", time.transfer_ns},
                             {"idle", time.idle_ns}}));
  block.add(Need::kLeast, "Host",
            time_list(each, {{"in CUDA calls", time.api_ns},
                             {"of that, synchronising", time.sync_ns},
                             {"one-time start-up (left out)", each.has_steps() ? std::nullopt : time.startup_ns},
                             {"untraced (left out)", each.has_steps() ? std::nullopt : time.paused_ns}}));
  if (time.basis == TimeBasis::kApiTotal) {
    std::vector<std::string> calls;
    for (const ApiTotal& call : analysis.api_calls) {
      if (calls.size() < 3)
        calls.push_back(
            strf("{} {} ({})", call.name, format_duration(call.time.total_ns), format_plural(call.time.count, "call")));
    }
    block.add(Need::kMiddling, "Calls", join(calls, " · "));
  }
  add_model_facts(analysis, block);
  add_steps(analysis, detail, block);
  if (const StageStats* step = analysis.step_stage(); step != nullptr && step->spread && !analysis.judged_steps())
    block.add(Need::kLow, "Step", step_phrase(*step));
  if (!analysis.wall.plain_ns.empty() && time.basis != TimeBasis::kWall) {
    block.add(Need::kLeast, "Wall", format_duration(median(analysis.wall.plain_ns)) + " with no profiler attached");
  }
  for (const auto& [name, metric] : analysis.printed) {
    if (!metric.values.empty())
      block.add(Need::kLow, "Printed", strf("{} {} {}", name, format_number(median(metric.values)), metric.unit));
  }
  if (!block.facts.empty()) document.add(block);
}

void add_capture(const Analysis& analysis, Document& document) {
  const Environment& environment = analysis.environment;
  Facts block;
  for (const Input& input : analysis.inputs) block.add("Input", strf("{} ({})", input.path, input.format_name()));
  block.add("Program", shell_command(environment.program), kVerbatim);
  for (const std::string& command : environment.capture_commands) block.add("Captured by", command, kVerbatim);
  for (const Device& device : environment.devices) {
    std::string text = device.name.empty() ? "unnamed" : device.name;
    if (!device.compute_capability.empty()) text += ", compute capability " + device.compute_capability;
    if (device.sm_count) text += strf(", {} SMs", *device.sm_count);
    if (device.dram_bytes_per_s) text += strf(", DRAM peak {}/s", format_bytes(*device.dram_bytes_per_s));
    block.add(strf("GPU {}", device.id), text);
  }
  block.add("Driver", environment.driver);
  block.add("CUDA", environment.cuda);
  block.add("CPU", environment.cpu);
  for (const auto& [name, value] : environment.tools) block.add(name, value);
  for (const auto& [name, value] : environment.provenance.settings()) block.add(name, value);
  document.begin({"Capture"});
  document.add(block);
}

}  // namespace

std::string bound_phrase(RunBound bound) {
  return std::array{"kernels", "transfers", "launch overhead", "the host", "something unknown"}.at(
      static_cast<std::size_t>(bound));
}

void add_opening(const Analysis& analysis, Document& document) {
  add_sanitizer(analysis.sanitizer, document);
  add_headline(analysis, document);
  for (const Notice& notice : analysis.notices) {
    if (notice.severity() == Severity::kDataLoss)
      document.add(Paragraph{"Incomplete capture: " + notice.text, Tone::kBad});
  }
  if (const auto& steps = analysis.steady_state; steps && !steps->is_judged && steps->source != StepSource::kTimers) {
    document.add(Paragraph{strf("Only {1} of the GPU's work is in {0}, so the findings are about the whole run.",
                                format_plural(steps->steps, "step") + " of " + format_duration(steps->median_ns),
                                format_percent(steps->covered_pct)),
                           Tone::kWarning});
  }
}

Document analysis_document(const Analysis& whole, Detail detail) {
  const Analysis analysis = as_judged(whole);
  Document document;
  add_opening(analysis, document);
  add_findings(analysis, detail, document);
  if (detail == Detail::kFull && analysis.time.basis != TimeBasis::kKernelSum)
    document.begin({"Time", Section::Tag::kTime});
  add_time(analysis, detail, document);
  add_ranks(analysis, detail, document);
  add_code(analysis, detail, document);
  if (detail == Detail::kFull) add_model(analysis, document);
  // Stages that only follow the calls say less than the lines do.
  if (detail == Detail::kFull || analysis.stages.empty() || analysis.stages.front().calls ||
      analysis.code.lines.empty())
    add_stages(analysis, detail, document);
  add_kernels(analysis, detail, document);
  if (detail == Detail::kFull) {
    add_kernel_details(analysis, document);
    add_transfers_and_calls(analysis, document);
    add_capture(analysis, document);
  }
  document.begin({.tag = Section::Tag::kNotices});
  for (const Notice& notice : analysis.notices) {
    if (notice.severity() != Severity::kDataLoss)
      document.add(notice.severity() == Severity::kWarning ? Need::kAlways : Need::kLow,
                   Paragraph{"Note: " + notice.text, Tone::kWarning});
  }
  if (detail == Detail::kFull || (!analysis.time.span_ns && analysis.kernels.empty())) return document;
  constexpr std::size_t kScreenLines = 30, kScreenColumns = 100;
  const std::size_t findings = analysis.diagnosis.findings.size();  // The screen may have room for only some.
  document.add(Paragraph{strf("--detail {} evidence, every table and how the run was captured.",
                              findings > 1 ? strf("has all {} findings, their", findings) : "adds the"),
                         Tone::kFaint});
  if (!analysis.diagnosis.findings.empty() || !analysis.next_command.empty()) document.add(next_action(analysis));
  document.shorten([](const Document& one) { return lines_on_screen(one, kScreenColumns) <= kScreenLines; });
  return document;
}

}  // namespace hotwarp::report
