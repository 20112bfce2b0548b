#include "capture/tracer/opening_lines.hpp"

#include <chrono>

#include "capture/tracer/embedded_tracer.hpp"
#include "capture/tracer/window.hpp"
#include "experiment/output_recorder.hpp"
#include "import/readers.hpp"

namespace hotwarp::capture {

void add_opening(ProcessSpec program, Outputs& outputs) {
  // Enough to load the kernels of a loop, and short beside a program's start-up.
  constexpr std::chrono::milliseconds kFirstKernels{200};
  const experiment::Isolation isolation = experiment::offered_isolation().best;
  if (embedded_tracer().empty() || isolation == experiment::Isolation::kNone) return;
  const TemporaryFolder folder;
  set_up_tracer(folder.path());
  const Window window(folder.path(), Holding::kAllowed);
  window.order(trace::Mode::kTrace);
  inject(folder.path(), program);
  program.environment["PYTHONUNBUFFERED"] = "1";
  experiment::OutputRecorder recorder(program);
  program.is_enough = [&, launched = std::chrono::steady_clock::now()]() mutable {
    if (!recorder.has_launched()) launched = std::chrono::steady_clock::now();
    return recorder.has_launched() && std::chrono::steady_clock::now() - launched > kFirstKernels;
  };
  program.before_ending = [&] { window.close(trace::Mode::kFinish); };
  const experiment::PrivateView view(isolation, program.working_folder, {folder.path(), recorder.folder()});
  const RunOutputs run = recorder.finish(run_process(view.enclose(program)), view);
  std::size_t end = 0;
  for (std::uint64_t line = 0; line < run.early_lines; ++line) end = run.printed.find('\n', end) + 1;
  if (end > 0)
    outputs.runs.push_back({.words = run.words, .printed = run.printed.substr(0, end), .early_lines = run.early_lines});
  for (const std::string& path : window.traces()) {
    import::ByteSource source = import::ByteSource::open(path);
    if (import::is_hotwarp_trace(source.peek(import::kHeadBytes)))
      outputs.note_shapes(import::read_hotwarp_trace(source, {}).timelines.front().kernels);
  }
}

}  // namespace hotwarp::capture
