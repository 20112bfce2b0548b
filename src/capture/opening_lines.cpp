#include "capture/opening_lines.hpp"

#include "capture/embedded_tracer.hpp"
#include "capture/window.hpp"
#include "experiment/output_recorder.hpp"

namespace hotwarp::capture {

std::optional<RunOutputs> opening_lines(ProcessSpec program) {
  const experiment::Isolation isolation = experiment::offered_isolation().best;
  if (embedded_tracer().empty() || isolation == experiment::Isolation::kNone) return std::nullopt;
  const TemporaryFolder folder;
  set_up_tracer(folder.path());
  const Window window(folder.path(), Holding::kAllowed);
  window.order(trace::Mode::kTrace);
  inject(folder.path(), program);
  program.environment["PYTHONUNBUFFERED"] = "1";
  experiment::OutputRecorder recorder(program);
  program.is_enough = [&] { return recorder.has_launched(); };
  const experiment::PrivateView view(isolation, program.working_folder, {folder.path(), recorder.folder()});
  const RunOutputs run = recorder.finish(run_process(view.enclose(program)), view);
  std::size_t end = 0;
  for (std::uint64_t line = 0; line < run.early_lines; ++line) end = run.printed.find('\n', end) + 1;
  if (end == 0) return std::nullopt;
  return RunOutputs{.words = run.words, .printed = run.printed.substr(0, end), .early_lines = run.early_lines};
}

}  // namespace hotwarp::capture
