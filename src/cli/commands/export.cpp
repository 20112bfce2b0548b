#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/draft.hpp"
#include "base/system/files.hpp"
#include "cli/analysis_options.hpp"
#include "cli/commands.hpp"
#include "import/load.hpp"
#include "import/readers.hpp"
#include "import/systems_file.hpp"
#include "measure/scope.hpp"
#include "pipeline/analyze.hpp"
#include "pipeline/process.hpp"
#include "pipeline/run_files.hpp"
#include "report/charts/charts.hpp"
#include "report/exports/database.hpp"
#include "report/exports/perfetto.hpp"
#include "store/own_files.hpp"

namespace hotwarp::cli {
namespace {

using Write = std::function<void(std::string_view)>;

struct ExportArguments {
  std::vector<std::string> paths;
  std::string format = "perfetto", range, step_at, output = "-";
  InputOptions input;
};

// Opens the output first, so that a bad path costs no time.
void write_output(const ExportArguments& arguments, store::OwnFile kind,
                  const std::function<void(const ExportArguments&, const Write&)>& produce) {
  const std::string& path = arguments.output;
  if (path == "-") return produce(arguments, print_result);
  store::check_replaceable(path, kind, arguments.paths);
  Draft draft(path);
  // "T" has zlib write the bytes as they are.
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      gzdopen(fcntl(draft.descriptor(), F_DUPFD_CLOEXEC, 0), path.ends_with(".gz") ? "wb1" : "wbT"), gzclose);
  if (file == nullptr) draft.fail();
  produce(arguments, [&](std::string_view piece) {
    if (gzfwrite(piece.data(), 1, piece.size(), file.get()) != piece.size()) draft.fail();
  });
  if (gzclose(file.release()) != Z_OK) draft.fail();
  store::check_replaceable(path, kind);
  draft.commit();
}

void export_timelines(const ExportArguments& arguments, const Write& write) {
  Profile profile = pipeline::load_profile(arguments.paths, arguments.input.for_range(arguments.range));
  print_notes(profile.notices);
  std::vector<Timeline>& timelines = profile.timelines;
  if (timelines.empty()) {
    throw Error("the input holds no timeline, only counters, totals or stage times",
                "Export a result folder of `hotwarp profile`, an Nsight Systems file or a PyTorch trace.");
  }
  if (!arguments.range.empty()) {
    std::erase_if(timelines, [&](const Timeline& timeline) { return !timeline.range_names.find(arguments.range); });
    if (timelines.empty()) {
      throw Error(strf("no range is called '{}'", arguments.range), "`hotwarp analyze --detail` lists the stages.");
    }
  }
  std::vector<View> views;
  for (const Timeline& timeline : timelines) {
    views.push_back(measure::view_of_range(View{timeline}, arguments.range).timeline);
    if (!arguments.range.empty()) views.back().overheads = {};  // Most lie outside the range.
  }
  report::write_perfetto_trace(views, write);
}

// One profile made of several files loses what a folder measured, and which file each process came from. A stream
// cannot be read again, and a single file need not be.
bool should_read_again(const std::vector<std::string>& paths) {
  std::error_code absent;
  const auto is_folder = [&](const std::string& path) { return std::filesystem::is_directory(path, absent); };
  const auto is_stored = [&](const std::string& path) {
    return path != "-" && (is_folder(path) || std::filesystem::is_regular_file(path, absent));
  };
  return (paths.size() > 1 || is_folder(paths.front())) && std::ranges::all_of(paths, is_stored);
}

// SQLite needs a file of its own to work in.
void export_tables(const ExportArguments& arguments, const Write& write) {
  if (arguments.output == "-" && isatty(STDOUT_FILENO) != 0)
    throw Error("a database is not written to a terminal", "Add --output tables.sqlite.");
  Profile profile = pipeline::load_profile(arguments.paths, arguments.input.for_range(arguments.range));
  const pipeline::AnalyzeOptions options{arguments.range, arguments.step_at};
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/tables.sqlite";
  report::Database database(path);
  for (const Timeline& timeline : profile.timelines)
    pipeline::list_events(timeline, options, [&](const Event& event) { database.add(event); });
  if (should_read_again(arguments.paths)) {
    profile = Profile();
    std::move(database).finish(pipeline::analyze(arguments.paths, arguments.input.for_range(arguments.range), options));
  } else {
    std::move(database).finish(pipeline::analyze(std::move(profile), options));
  }
  import::ByteSource source = import::ByteSource::open(path);
  for (auto bytes = source.take(import::kHeadBytes); !bytes.empty(); bytes = source.take(import::kHeadBytes))
    write(bytes);
}

void export_systems(const ExportArguments& arguments, const Write& write) {
  if (arguments.paths.size() > 1) throw Error("a graph of systems is drawn from one workspace", "Name only one.");
  write(report::systems_chart(import::read_systems(arguments.paths.front())).as_file());
}

}  // namespace

void add_export_command(Command& root) {
  Command command = root.add_command("export", "Write a run as tables for SQL, or as a trace that Perfetto opens",
                                     "hotwarp export before --format sqlite --output tables.sqlite\n"
                                     "hotwarp export trace.sqlite --output trace.json.gz\n"
                                     "hotwarp export results --range step > step.json\n"
                                     "hotwarp export --format systems workspace > systems.svg");
  const auto arguments = std::make_shared<ExportArguments>();
  command.option("input", "PATH", arguments->paths, "Files or result folders; - is standard input").required();
  command.option("--output", "FILE", arguments->output, "Write there, not to standard output; .gz compresses");
  command.option("--range", "NAME", arguments->range, "Analyse only what happens while this NVTX range is open");
  command
      .option("--format", "FORMAT", arguments->format,
              "perfetto (the default); sqlite; or systems, for libuipc's systems.json as SVG")
      .one_of({"perfetto", "sqlite", "systems"});
  add_step_option(command, arguments->step_at);
  add_input_options(command, arguments->input);
  command.on_run([arguments] {
    arguments->format == "systems" ? write_output(*arguments, store::OwnFile::kChart, export_systems)
                                   : write_output(*arguments, store::OwnFile::kExport,
                                                  arguments->format == "sqlite" ? export_tables : export_timelines);
    return ExitStatus::kDone;
  });
}

}  // namespace hotwarp::cli
