#include "capture/sanitizer_pass.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "capture/timeline/pass.hpp"
#include "inject/replay/protocol.hpp"
#include "model/kernels/kernel_name.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::capture {
namespace {

// With no launches, it is the program that runs.
bool run_memcheck(Session& session, const std::vector<PlayedLaunch>& launches, const TracedRun& traced) {
  constexpr Allowance kMemcheck{120, 100};  // NVIDIA's checks slow a kernel by up to that much.
  const std::string log = "sanitizer.txt", doing = "Checking memory accesses with compute-sanitizer";
  const std::string tool = nvidia::find_sanitizer().value_or("compute-sanitizer");
  session.manifest().environment.tools["compute-sanitizer"] = nvidia::tool_version(tool);
  Pass pass(session, "the check by compute-sanitizer", kMemcheck, traced.result);
  std::vector<std::string> words{tool,  "--tool",     "memcheck",         "--target-processes",
                                 "all", "--log-file", pass.tool_path(log)};
  // The player counts a kernel's parameters by asking for one too many.
  if (!launches.empty()) words.insert(words.end(), {"--report-api-errors", "no"});
  const ProcessResult result = launches.empty()
                                   ? pass.run("sanitizer", doing, session.program_under(words))
                                   : pass.replay("sanitizer", doing, player_under(words, launches, pass.folder()));
  const bool has_log = pass.keep(log);
  const std::string text = has_log ? read_file(session.path(log)) : "";
  // A player that stops for a reason of its own has not run them all, and would pass for clean.
  const bool has_stopped = contains(result.output, recording::kFailed) && contains(text, "ERROR SUMMARY: 0");
  const bool is_whole = contains(text, "ERROR SUMMARY") && !has_stopped;
  if (has_log)
    session.add_file(log, is_whole ? store::ManifestFile::Role::kSanitizer : store::ManifestFile::Role::kLog);
  if (!is_whole && !pass.is_over()) {
    session.warn(NoticeKind::kProfilerProblem,
                 strf("compute-sanitizer {} without a summary, so the program was not checked. See {}/sanitizer.*.",
                      result.describe(), session.folder()));
  }
  return is_whole;
}

}  // namespace

bool sanitize_replay(Session& session, const std::vector<PlayedLaunch>& launches, const TracedRun& traced) {
  return !launches.empty() && run_memcheck(session, launches, traced);
}

bool sanitize(Session& session, const TracedRun& traced) {
  const CaptureOptions& options = session.options();
  if (!options.extent.ends_early() &&
      may_repeat(session, NoticeKind::kMissingData, "compute-sanitizer did not check it whole"))
    return run_memcheck(session, {}, traced);
  const std::vector<PlayedLaunch> launches = Replays(session, traced).all();
  session.warn(NoticeKind::kMissingData,
               launches.empty() ? "No launch could be replayed, so compute-sanitizer checked nothing."
                                : strf("compute-sanitizer checked only {}, and misses small reads past an array there.",
                                       format_plural(launches.size(), "recorded launch")));
  std::set<std::string> strays;
  for (const PlayedLaunch& one : launches) {
    if (!one.stray_write.empty())
      strays.insert(strf("`{}` writes {}.", short_name(kernel_name(one.kernel)), one.stray_write));
  }
  for (const std::string& stray : strays) session.warn(NoticeKind::kProgramFailed, stray);
  return sanitize_replay(session, launches, traced);
}

}  // namespace hotwarp::capture
