// Keeps what one run prints and writes, for the judge of results.
#pragma once

#include <filesystem>

#include "experiment/private_view.hpp"
#include "model/outputs.hpp"

namespace hotwarp::experiment {

class OutputRecorder {
 public:
  // The run must be able to write to `folder()`, where a tracer marks its first kernel.
  explicit OutputRecorder(ProcessSpec& spec);

  const std::string& folder() const { return folder_.path(); }
  const std::string& printed() const { return printed_; }
  RunOutputs finish(const ProcessResult& result, const PrivateView& view) const;

 private:
  std::string mark_path() const;

  TemporaryFolder folder_;
  std::vector<std::string> command_;
  std::string working_folder_, printed_;
  std::filesystem::file_time_type start_;
  std::size_t early_bytes_ = 0;
  bool has_launched_ = false, is_stopped_ = false, has_lost_output_ = false;
};

}  // namespace hotwarp::experiment
