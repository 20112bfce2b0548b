#include "capture/timeline/nsys_pass.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <filesystem>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "capture/timeline/pass.hpp"
#include "import/load.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::capture {
namespace {

namespace fs = std::filesystem;
using Role = store::ManifestFile::Role;

constexpr const char* kExport = "timeline.sqlite";
constexpr Allowance kNsys{60, 10};  // It takes some seconds to start, and writes its report when the program has ended.

// nsys keeps the whole environment of every process, and cannot be told not to. Only its export can be cleared of them,
// so that is the one file that we keep.
void remove_environment(const std::string& path) {
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(database, sqlite3_close);
  for (const char* statement :
       {"PRAGMA journal_mode = OFF", "PRAGMA secure_delete = ON",
        "DELETE FROM TARGET_INFO_SYSTEM_ENV WHERE name GLOB '*Environment*'",
        "DELETE FROM META_DATA_CAPTURE WHERE name GLOB '*ENVIRONMENT*'",
        "DELETE FROM StringIds WHERE instr(CAST(value AS BLOB), x'00') AND instr(value, '=')", "VACUUM"}) {
    if (sqlite3_exec(database, statement, nullptr, nullptr, nullptr) != SQLITE_OK &&
        !contains(sqlite3_errmsg(database), "no such table"))
      throw Error(strf("the environment could not be removed from nsys's export: {}", sqlite3_errmsg(database)),
                  "Free some disk space, or use --tracer cupti.", ExitStatus::kChildFailed);
  }
}

// Returns whether nsys wrote a report. An installation that cannot run its importer leaves the raw stream.
bool export_report(const std::string& folder, const std::string& nsys) {
  const std::string stream = folder + "/timeline.qdstrm", report = folder + "/timeline.nsys-rep";
  if (!fs::exists(report) && !fs::exists(stream)) return false;
  const auto importer = nvidia::find_qdstrm_importer(nsys);
  if (!fs::exists(report) && !(importer && run_process({.command = {*importer, "-i", stream}}).succeeded())) {
    throw Error("nsys cannot make a report on this machine, since its QdstrmImporter does not run",
                "Use --tracer cupti, or install Nsight Systems fully.", ExitStatus::kChildFailed);
  }
  show_progress("Exporting the trace");
  const std::string exported = strf("{}/{}", folder, kExport);
  const ProcessResult result =
      run_process({.command = {nsys, "export", "--type", "sqlite", "--output", exported, report},
                   .environment = {{"LC_ALL", "C"}}});
  if (!result.succeeded()) {
    throw Error(strf("`nsys export` {}{}", result.describe(), last_words(result)), "Use --tracer cupti.",
                ExitStatus::kChildFailed);
  }
  remove_environment(exported);
  return true;
}

ProcessSpec under_nsys(const Session& session, const std::string& nsys, const std::string& folder,
                       bool from_profiler_start) {
  std::vector<std::string> words{nsys,
                                 "profile",
                                 "--trace=cuda,nvtx",
                                 "--sample=none",
                                 "--cpuctxsw=none",
                                 "--cuda-graph-trace=node",
                                 "--output",
                                 replace_all(folder, "%", "%%") + "/timeline"};
  if (from_profiler_start) words.insert(words.end(), {"--capture-range=cudaProfilerApi", "--capture-range-end=stop"});
  return session.program_under(std::move(words));
}

TracedRun keep_export(Session& session, const std::string& nsys, const std::string& folder, ProcessResult result) {
  TracedRun run{std::move(result)};
  if (!export_report(folder, nsys)) {
    if (run.result.succeeded()) run.problem = "nsys wrote no report." + last_words(run.result);
    return run;
  }
  fs::rename(strf("{}/{}", folder, kExport), session.path(kExport));
  try {
    run.profile = import::load_file(session.path(kExport), {.range = session.options().analysis.range});
  } catch (const Error& error) {
    run.problem = error.what();
  }
  run.started_cuda = !run.profile.timelines.empty();
  std::erase_if(run.profile.timelines, [](const Timeline& timeline) { return timeline.ops.empty(); });
  session.add_file(kExport, run.profile.timelines.empty() ? Role::kLog : Role::kTimeline);
  return run;
}

TracedRun repeat_under_nsys(Session& session, const std::string& nsys, TracedRun earlier, bool from_profiler_start) {
  Pass pass(session, "the run under Nsight Systems", kNsys, earlier.result);
  ProcessResult result = pass.run(
      "timeline-2", from_profiler_start ? "Tracing again, from cudaProfilerStart" : "Tracing with Nsight Systems",
      under_nsys(session, nsys, pass.folder(), from_profiler_start));
  if (pass.is_over()) return earlier;
  try {
    if (!result.succeeded()) throw Error("the program " + result.describe(), "");
    TracedRun run = keep_export(session, nsys, pass.folder(), std::move(result));
    if (from_profiler_start) run.profile.environment.provenance.capture_range = CaptureRange::kFromProfilerStart;
    return run;
  } catch (const Error& error) {
    session.warn(NoticeKind::kProfilerProblem, strf("The run under Nsight Systems failed: {}.{}", error.what(),
                                                    experiment::in_place_hint(session.isolation())));
    return earlier;
  }
}

bool calls_profiler_start(const Timeline& timeline) {
  return std::any_of(timeline.functions.begin(), timeline.functions.end(),
                     [](const ApiFunction& function) { return function.name.ends_with("ProfilerStart"); });
}

// nsys must be told beforehand to wait for cudaProfilerStart, and then records nothing of a program without one.
TracedRun heed_profiler_start(Session& session, const std::string& nsys, TracedRun run) {
  if (!run.result.succeeded() || std::ranges::none_of(run.profile.timelines, calls_profiler_start) ||
      !may_repeat(session, NoticeKind::kMissingData, "the trace also holds what came before cudaProfilerStart"))
    return run;
  return repeat_under_nsys(session, nsys, std::move(run), true);
}

std::string choose_nsys(Session& session) {
  const auto nsys = nvidia::find_nsys();
  if (!nsys) {
    throw Error("nsys was not found", "Install Nsight Systems or set NSYS_PATH; or leave out --tracer.",
                ExitStatus::kChildFailed);
  }
  session.manifest().environment.provenance.tracer = Tracer::kNsys;
  session.manifest().environment.tools["nsys"] = nvidia::tool_version(*nsys);
  return *nsys;
}

}  // namespace

TracedRun trace_with_nsys(Session& session) {
  const std::string nsys = choose_nsys(session);
  const TemporaryFolder folder(session.path("."));
  ProcessSpec spec = under_nsys(session, nsys, folder.path(), false);
  spec.echo = true;
  print_message("Tracing the timeline with Nsight Systems");
  ProcessResult result = session.run("timeline", spec, {folder.path()});
  session.note_ending("timeline", result);
  return heed_profiler_start(session, nsys, keep_export(session, nsys, folder.path(), std::move(result)));
}

TracedRun trace_again_with_nsys(Session& session, TracedRun first_run) {
  const std::string nsys = choose_nsys(session);
  return heed_profiler_start(session, nsys, repeat_under_nsys(session, nsys, std::move(first_run), false));
}

}  // namespace hotwarp::capture
