#include "cli/capturing.hpp"

#include <filesystem>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "capture/timeline/recorder.hpp"
#include "cli/report_folder.hpp"
#include "pipeline/analyze.hpp"
#include "store/result_folder.hpp"

namespace hotwarp::cli {
namespace {

namespace fs = std::filesystem;

Analysis analyze_capture(const capture::Session& session) {
  pipeline::AnalyzeOptions choice = session.options().analysis;
  choice.keep_view = true;
  return pipeline::analyze({session.folder()}, {.range = choice.range}, choice);
}

void report(capture::Session& session, const Answer& answer) {
  const Analysis analysis = analyze_capture(session);
  for (const std::string& name : write_analysis_folder(analysis, {.folder = session.folder(), .may_leave_out = true}))
    session.add_file(name, store::ManifestFile::Role::kReport);
  answer(session, analysis);
  if (const std::string text = capture::describe_recording(session.manifest().recording, session.folder());
      !text.empty())
    print_message(text);
}

// `earlier` is the folder of a result to replace, if there is one. Only a capture that is whole and readable does so.
void capture_and_report(capture::Session& session, const Capture& capture, const std::string& earlier,
                        const Answer& answer) {
  const std::optional<Error> failure = capture(session);
  try {
    if (!earlier.empty() && !failure) {
      analyze_capture(session);
      session.replace_result_in(earlier);
    }
    report(session, answer);
  } catch (const Error& error) {
    if (failure) throw Error(*failure);  // It is the likelier cause.
    throw Error(error.what(),
                strf("{}\nThe capture is kept in {}, for `hotwarp analyze`.", error.remedy(), session.folder()),
                error.status());
  }
  if (failure) throw Error(*failure);
}

}  // namespace

void add_capture_options(Command& command, CaptureArguments& arguments) {
  capture::Extent& extent = arguments.capture.extent;
  command.option("--output", "DIR", arguments.output, "The result folder (default: a new one in hotwarp-results)");
  command.flag("--overwrite", arguments.overwrite, "Replace an earlier result in that folder");
  command.option("--steps", "N", extent.steps, "Stop once N steady steps are traced").between(2, 1e9);
  command.option("--duration", "SECONDS", extent.duration_s, "Stop after tracing for this long").between(0.001, 1e9);
  command.option("--delay", "SECONDS", extent.delay_s, "Wait this long before tracing").between(0, 1e9);
  command.flag("--no-shapes", arguments.capture.without_shapes,
               "Do not ask PyTorch for the shapes and the memory of a few steps");
  add_analyze_options(command, arguments.capture.analysis);
  add_report_options(command, arguments.report);
}

ExitStatus capture_into_folder(const CaptureArguments& arguments, const std::string& name, const Capture& capture,
                               Answer answer) {
  if (!answer)
    answer = [&](capture::Session&, const Analysis& analysis) { print_analysis(analysis, arguments.report); };
  store::check_result_folder(arguments.output, arguments.overwrite);
  const std::string folder = store::make_result_folder(arguments.output, name);
  const std::string earlier = fs::is_empty(folder) ? "" : folder;
  const std::string draft = earlier.empty() ? folder : store::make_numbered_folder(folder, "new");
  std::optional<capture::Session> session;
  try {
    session.emplace(arguments.capture, draft);
    capture_and_report(*session, capture, earlier, answer);
  } catch (const Error&) {
    if (earlier.empty() || (session && session->folder() != draft)) throw;
    if (!session || !session->has_capture()) fs::remove_all(draft);
    print_message(strf("The earlier result in {} is kept.", earlier));
    throw;
  }
  return ExitStatus::kDone;
}

}  // namespace hotwarp::cli
