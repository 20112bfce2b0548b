#include "capture/timeline/memory_pass.hpp"

#include <algorithm>
#include <filesystem>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "capture/timeline/pass.hpp"
#include "capture/tracer/embedded_tracer.hpp"
#include "capture/tracer/site_names.hpp"
#include "experiment/hook.hpp"
#include "import/readers.hpp"

namespace hotwarp::capture {

bool ran_out_of_memory(const ProcessResult& result) {
  constexpr std::size_t kLastBytes = 32'000;  // A launcher adds its own report after each rank's.
  static const Pattern kWords(
      "CUDA( error:)? out of memory|cuda\\.(memory\\.)?OutOfMemoryError|RESOURCE_EXHAUSTED: Out of memory|"
      "cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY");
  const std::string_view output = result.output;
  return !result.succeeded() && kWords.found_in(output.substr(output.size() - std::min(output.size(), kLastBytes)));
}

bool trace_memory(Session& session, const TracedRun& first_run) {
  // Reading the record takes seconds, at each failure that the program survives.
  constexpr Allowance kRecording{60, 3};
  if (!contains(first_run.result.output, "CUDA out of memory. Tried to allocate") ||
      session.manifest().environment.provenance.tracer != Tracer::kCupti ||
      !may_repeat(session, NoticeKind::kMissingData, "what held its memory is not known"))
    return false;
  Pass pass(session, "the memory pass", kRecording, first_run.result);
  set_up_tracer(pass.folder());
  const Window window(pass.folder(), Holding::kAllowed);
  window.order(trace::Mode::kTrace);
  ProcessSpec spec = session.program_under({});
  inject(pass.folder(), spec);
  const experiment::Hook hook(pass.folder());
  hook.await_memory_failure(spec);
  TracedRun run{pass.run("memory", "Running it again to see what holds its memory", spec)};
  if (pass.is_over()) return false;

  bool is_seen = false;
  for (const std::string& path : window.traces()) {
    import::ByteSource source = import::ByteSource::open(path);
    if (!ran_out_of_memory(run.result) || !import::is_hotwarp_trace(source.peek(import::kHeadBytes))) continue;
    const Timeline timeline = std::move(import::read_hotwarp_trace(source, {}).timelines.front());
    const std::string history = hook.memory_at_failure(timeline.process.pid);
    append_text(path, trace::Tag::kMemory, history);
    is_seen |= !history.empty() && !timeline.ops.empty();
  }
  if (!is_seen) {
    session.warn(NoticeKind::kMissingData, "A second run did not show what held the memory. See memory.log.");
    return false;
  }
  std::erase_if(session.manifest().files, [&](const store::ManifestFile& file) {
    return file.role == store::ManifestFile::Role::kTimeline && std::filesystem::remove(session.path(file.path));
  });
  keep_traces(session, window, run);
  return true;
}

}  // namespace hotwarp::capture
