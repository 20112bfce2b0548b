// .nsys-rep and .qdrep have no published layout, so they go through the user's own `nsys export`.
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "import/readers.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::import {

bool is_nsys_report(std::string_view head) { return head.starts_with("NVIDIA Tegra Profiler Report"); }

Profile read_nsys_report(const std::string& path, const ImportOptions& options) {
  const std::string by_hand = strf(
      "run `nsys export --type sqlite --output trace.sqlite {}` where the report was made, "
      "and pass trace.sqlite.",
      shell_word(path));
  const auto nsys = nvidia::find_nsys();
  if (!nsys) throw Error("only nsys can read this report, and nsys was not found", "Set NSYS_PATH, or " + by_hand);

  // nsys goes by the extension, and leaves a partial export behind if it fails.
  const TemporaryFolder folder;
  const std::string input = folder.path() + (path.ends_with(".qdrep") ? "/report.qdrep" : "/report.nsys-rep");
  const std::string output = folder.path() + "/export.sqlite";
  std::filesystem::create_symlink(std::filesystem::absolute(path), input);
  show_progress(strf("Exporting {} with nsys", path));
  const ProcessResult result = run_process(
      {.command = {*nsys, "export", "--type", "sqlite", "--output", output, input}, .environment = {{"LC_ALL", "C"}}});
  const bool was_killed = result.ending == ProcessResult::Ending::kSignalled && result.code == SIGKILL;
  if (was_killed || (!result.succeeded() && contains_any(result.output, {"bad_alloc", "out of memory"}))) {
    throw Error(strf("`{} export` {}, most likely out of memory", *nsys, result.describe()),
                "Use a larger machine, or " + by_hand);
  }
  if (!result.succeeded() || !std::filesystem::exists(output)) {
    const std::string_view said = trim(std::string_view(result.output).substr(result.output.rfind('\r') + 1));
    throw Error(strf("`{} export` {}: {}", *nsys, result.describe(), elide(said, 400)),
                "The report may be damaged, or newer than this nsys. Set NSYS_PATH to a newer one, or " + by_hand);
  }
  Profile profile = read_nsys_export(output, options);
  profile.inputs.front().formats = {{"nsys-report", Tool::kNsightSystems}};
  return profile;
}

}  // namespace hotwarp::import
