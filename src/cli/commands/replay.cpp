#include "experiment/replay/replay.hpp"

#include <filesystem>
#include <limits>
#include <memory>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "experiment/run/benchmark.hpp"
#include "report/analysis/replay_report.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::cli {
namespace {

struct ReplayArguments {
  std::string result, format;
  experiment::ReplayOptions options;
  std::vector<std::string> macros;
  std::optional<std::string> grids, blocks, flags;
  bool watches = false;
};

void replay_once(const ReplayArguments& arguments) {
  const Replay replay = experiment::replay(arguments.result, arguments.options);
  const std::string& format = arguments.format;
  const report::Document document = report::replay_document(replay, format == "brief");
  const TextStyle style = format == "brief" ? TextStyle{std::numeric_limits<std::size_t>::max()} : stdout_style();
  print_result(format == "json" ? store::to_replay_json(replay)
               : format == "md" ? report::render_markdown(document)
                                : report::render_text(document, style));
}

// An editor may save by removing a file and writing another, so it waits until all have been at rest for a moment.
[[noreturn]] void replay_on_each_save(const ReplayArguments& arguments) {
  constexpr int kBetweenLooksMs = 100;
  std::vector<std::string> files = arguments.options.files;
  for (const store::RecordedKernel& kernel : experiment::recording_of(arguments.result).kernels)
    files.insert(files.end(), kernel.sources.begin(), kernel.sources.end());
  std::optional<std::vector<std::filesystem::file_time_type>> replayed, last;
  for (;; wait_for_input_or_signal(-1, kBetweenLooksMs)) {
    std::vector<std::filesystem::file_time_type> saved;
    saved.reserve(files.size());
    std::error_code absent;
    for (const std::string& file : files) saved.push_back(std::filesystem::last_write_time(file, absent));
    if (std::exchange(last, saved) != saved || std::exchange(replayed, saved) == saved) continue;
    try {
      replay_once(arguments);
    } catch (const Error& error) {
      print_message(strf("hotwarp: {}\n  {}", error.what(), error.remedy()));
    }
    print_message("Waiting for the next save. Press Ctrl-C to stop.");
  }
}

ExitStatus run_replay(ReplayArguments& arguments) {
  experiment::ReplayOptions& options = arguments.options;
  options.macros = experiment::parse_knobs(arguments.macros, true);
  for (const auto& [list, sizes] :
       {std::pair(&arguments.grids, &options.grids), {&arguments.blocks, &options.blocks}}) {
    for (const std::string_view size : *list ? split(**list, ',') : std::vector<std::string_view>())
      sizes->emplace_back(trim(size));
  }
  if (arguments.flags) options.flags = experiment::device_flags(experiment::split_words(*arguments.flags));
  experiment::check_sweep(options);
  for (const std::string& file : options.files) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored))
      throw Error(strf("{} is not a file", shell_word(file)), "Give --with a .cu, .ptx, .cubin or Triton file.");
  }
  if (arguments.watches) replay_on_each_save(arguments);
  replay_once(arguments);
  return ExitStatus::kDone;
}

}  // namespace

void add_replay_command(Command& root) {
  Command command =
      root.add_command("replay", "Time and check an edited kernel on its recorded launches, without the program",
                       "hotwarp replay before\n"
                       "hotwarp replay before --with faster.cu\n"
                       "hotwarp replay before --kernel matvec --set BLOCK=64,128,256 --block BLOCK");
  const auto arguments = std::make_shared<ReplayArguments>();
  experiment::ReplayOptions& options = arguments->options;
  command.option("result", "DIR", arguments->result, "A folder that `hotwarp profile` made").required();
  command.option("--kernel", "REGEX", options.kernel, "Only the recorded kernels that match");
  command
      .option("--with", "FILE", options.files,
              "A .cu, .ptx, .cubin or Triton file to try, in place of the edited source")
      .repeatable();
  command
      .option("--set", "NAME=A,B", arguments->macros,
              "Try values of a macro, or of Triton's num_warps, num_stages or a constexpr")
      .repeatable();
  command.option("--block", "A,B", arguments->blocks, "Try these blocks, such as 256 or 16x16; the grid follows");
  command.option("--grid", "A,B", arguments->grids, "Try these grids");
  command.option("--nvcc-flags", "FLAGS", arguments->flags,
                 "Your build's flags (default: from compile_commands.json, or the code)");
  command
      .option("--tolerance", "PCT", options.tolerance_pct,
              "How far an output may move (default: by its type and noise)")
      .between(0, 1e9);
  command.option("--range", "NAME", options.range, "Predict the time within this NVTX range");
  command.option("--step-at", "PLACE", options.step_at,
                 "Predict the step of the loop at FILE:LINE, or in this function");
  command.flag("--diagnose", options.diagnoses, "Also take counters from the new kernel, and say what to change next");
  command.flag("--watch", arguments->watches, "Replay again whenever a source file is saved");
  command.option("--format", "FORMAT", arguments->format, "What to print (default: text)")
      .one_of({"text", "brief", "md", "json"});
  command.on_run([arguments] { return run_replay(*arguments); });
}

}  // namespace hotwarp::cli
