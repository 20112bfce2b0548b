// Keeps what one run prints and writes, for the judge of results.
#pragma once

#include <filesystem>

#include "experiment/written_files.hpp"

namespace hotwarp::experiment {

class OutputRecorder {
 public:
  // The run must be able to write to `folder()`, where a tracer marks its first kernel.
  explicit OutputRecorder(ProcessSpec& spec);

  const std::string& folder() const { return folder_.path(); }
  bool has_launched() const { return std::filesystem::exists(mark_path()); }
  RunOutputs finish(const ProcessResult& result, const PrivateView& view) const;

 private:
  std::string mark_path() const;

  TemporaryFolder folder_;
  std::vector<std::string> command_;
  WrittenFiles files_;
  std::string printed_;
  std::size_t early_bytes_ = 0;
  bool has_launched_ = false, is_stopped_ = false, has_lost_output_ = false;
};

}  // namespace hotwarp::experiment
