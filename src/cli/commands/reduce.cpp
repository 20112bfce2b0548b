#include <charconv>
#include <filesystem>
#include <memory>
#include <set>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "cli/analysis_options.hpp"
#include "cli/commands.hpp"
#include "pipeline/trace_reducer.hpp"
#include "store/own_files.hpp"

namespace hotwarp::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRankPlaceholder = "{rank}";

struct ReduceArguments {
  std::vector<std::string> paths;
  InputOptions input;
  pipeline::AnalyzeOptions analysis;
  std::string output = ".";
};

// A launcher's own variable outranks Slurm's, which one task passes down to all the workers it starts.
std::optional<std::int64_t> launcher_rank() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const std::string text = environment_variable(name).value_or("");
    std::uint32_t rank = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), rank).ec == std::errc()) return rank;
  }
  return std::nullopt;
}

std::string with_rank(const std::string& path, std::optional<std::int64_t> rank) {
  if (rank) return replace_all(path, kRankPlaceholder, std::to_string(*rank));
  if (!contains(path, kRankPlaceholder)) return path;
  throw Error(strf("{} holds {}, but no launcher has given this process a rank", path, kRankPlaceholder),
              "Run it under srun, mpirun or torchrun, or set RANK.");
}

// Ranks often share a folder and give their traces one name, so the rank is part of a summary's name.
std::string summary_name(const store::ReducedTrace& trace, std::optional<std::int64_t> launched_as) {
  fs::path name = trace.file == "-" ? "trace" : fs::path(trace.file).filename();
  if (name.extension() == ".gz" || name.extension() == ".zst") name = name.stem();
  const auto own_rank = trace.processes.size() == 1 ? trace.processes.front().process.rank : std::nullopt;
  const auto rank = own_rank ? own_rank : launched_as;
  const bool needs_rank = rank && pipeline::rank_in_path(name) != rank;
  return strf("{}{}.summary.json", name.stem().string(), needs_rank ? strf(".rank{}", *rank) : "");
}

ExitStatus run_reduce(ReduceArguments& arguments) {
  const auto rank = launcher_rank();
  for (std::string& path : arguments.paths) path = with_rank(path, rank);
  const fs::path folder = with_rank(arguments.output, rank);
  make_folder(folder);  // Before the work, so that a bad path costs no time.
  store::check_writable_folder(folder / ".");

  pipeline::TraceReducer reducer(arguments.paths, arguments.input.for_range(arguments.analysis.range),
                                 arguments.analysis);
  const bool has_one_trace = reducer.trace_count() == 1;
  std::set<std::string> written;
  reducer.for_each_trace([&](store::ReducedTrace trace) {
    if (!trace.summary_file.empty()) return;  // From an earlier call, in a folder that was named.
    std::optional<std::int64_t>& own_rank = trace.processes.front().process.rank;
    if (has_one_trace && trace.processes.size() == 1 && !own_rank) own_rank = rank;
    const std::string path = (folder / summary_name(trace, rank)).lexically_normal();
    if (!written.insert(path).second) {
      throw Error(strf("{} and an earlier trace would both be written to {}", trace.file, path),
                  "Give the traces different names, or reduce them to different folders.");
    }
    store::check_replaceable(path, store::OwnFile::kSummary);
    write_file_atomically(path, store::summary_json(trace));
    print_result(path + "\n");
  });
  if (written.empty()) {
    throw Error("there is no timeline to reduce",
                "Pass a rank's trace. Counters, tables and summaries go straight to `hotwarp analyze`.");
  }
  print_notes(reducer.profile().notices);
  return ExitStatus::kDone;
}

}  // namespace

void add_reduce_command(Command& root) {
  Command command =
      root.add_command("reduce", "Shrink a rank's trace to a summary that `analyze` merges with the others",
                       "srun hotwarp reduce 'trace-{rank}.sqlite' --output summaries\n"
                       "hotwarp analyze summaries");
  const auto arguments = std::make_shared<ReduceArguments>();
  command.option("input", "PATH", arguments->paths, "Traces, and any counters; {rank} is the launcher's rank")
      .required();
  command.option("--output", "DIR", arguments->output, "Where to write a summary of each trace (default: here)");
  add_scope_options(command, arguments->analysis);
  add_input_options(command, arguments->input);
  command.on_run([arguments] { return run_reduce(*arguments); });
}

}  // namespace hotwarp::cli
