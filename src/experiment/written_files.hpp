// The files that one run wrote.
#pragma once

#include <filesystem>
#include <map>

#include "experiment/private_view.hpp"
#include "model/runs/outputs.hpp"

namespace hotwarp::experiment {

class WrittenFiles {
 public:
  // Before the run. `since` is a new file's time, since files go by a coarser clock than ours.
  WrittenFiles(const std::string& working_folder, std::filesystem::file_time_type since);

  // Of a file that grew at its end, such as a log that earlier runs wrote to, only what was added.
  void add_to(RunOutputs& run, const PrivateView& view) const;

 private:
  struct Ending {
    std::uintmax_t size;
    std::string last_bytes;
  };

  std::string_view added_part(const std::filesystem::path& path, std::string_view content) const;

  std::string working_folder_;
  std::filesystem::file_time_type since_;
  std::map<std::filesystem::path, Ending> endings_;
};

}  // namespace hotwarp::experiment
