// Reads a run's files so that only the timelines being worked on are in memory.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/kernel/study/counter_index.hpp"
#include "import/load.hpp"
#include "pipeline/options.hpp"
#include "store/summary_file.hpp"

namespace hotwarp::pipeline {

// Most traces do not know their rank, and most people put it in the name: trace.rank3.sqlite, rank-3/trace.json.
std::optional<std::int64_t> rank_in_path(const std::string& path);

class TraceReducer {
 public:
  // Reads all but the traces, since each of those is diagnosed with the counters as soon as it has been read.
  TraceReducer(const std::vector<std::string>& paths, import::ImportOptions reading, AnalyzeOptions options);
  TraceReducer(Profile profile, AnalyzeOptions options);

  // Reduces the traces in parallel, reads the summaries, and passes each on in the order of the files.
  // A process without the range is left out with a warning. If all are, this throws the Error that lists the ranges.
  void for_each_trace(const std::function<void(store::ReducedTrace)>& take);

  std::size_t trace_count() const;  // Of files with timelines, summaries aside.
  store::ReduceChoices choices() const {
    return {options_.range, options_.min_share_pct, !counters_.empty(), options_.step_at, options_.kernel};
  }

  // All that the files hold besides timelines. The traces add their own facts as they are passed on.
  Profile& profile() { return profile_; }
  const diagnose::CounterIndex& counters() const { return counters_; }

 private:
  struct File {
    std::string path;
    import::FileKind kind;
    std::optional<Profile> content = {};  // If it was read ahead.
  };
  struct Result {
    store::ReducedTrace trace;
    Profile rest;  // Its timelines are those without the range, and hold only the names of theirs.
  };

  Result reduce(File& file) const;
  void read_ahead();
  void index_counters();

  import::ImportOptions reading_;
  AnalyzeOptions options_;
  std::vector<File> files_;
  Profile profile_;
  Environment shared_environment_;  // From the manifests and the counters.
  double tracing_ns_per_call_ = 0;
  diagnose::CounterIndex counters_;
};

}  // namespace hotwarp::pipeline
