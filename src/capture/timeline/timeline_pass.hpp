// The run that is traced, and the one that is only timed.
#pragma once

#include "capture/timeline/recorder.hpp"
#include "capture/timeline/session.hpp"

namespace hotwarp::capture {

struct TracedRun {
  ProcessResult result;
  Profile profile = {};           // One timeline for each process that gave the GPU work, by rank.
  bool started_cuda = false;      // Whether any process did.
  std::size_t lost_launches = 0;  // Of processes in whose traces nothing ran.
  std::string problem = {};       // Why the tracer could not follow the program.
};

// Where a program that is left running goes on writing its output.
constexpr const char* kLastingLog = "program.log";

// Lists the traces in the manifest. Throws Error if there is no tracer to use.
TracedRun trace_program(Session& session, Recorder* recorder = nullptr);

// Moves the traces of a window that has ended into the result, and reads them into `run`.
void keep_traces(Session& session, const Window& window, TracedRun& run);

// Traces a window of a dormant job. Ctrl-C ends the window, and nothing else.
TracedRun trace_job(Session& session, Recorder* recorder);

// A later run ends after the last launch that it needs. But in place, that would leave the program's files half
// written.
inline bool must_finish(const Session& session, const TracedRun& first_run) {
  return session.options().in_place && !first_run.result.had_enough();
}

// Processes that work at the same time may wait for one another.
bool has_several_ranks(const std::vector<Timeline>& timelines);

// Fills in the manifest's wall times.
void time_plain_run(Session& session, const TracedRun& traced);

}  // namespace hotwarp::capture
