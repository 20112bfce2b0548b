// The private view where namespaces are forbidden: the program runs in a copy of its working folder, and Landlock makes
// a write to any other place fail.
#pragma once

#include "base/system/process.hpp"
#include "experiment/overlay_mounts.hpp"

namespace hotwarp::experiment {

bool has_landlock();

class GuardedCopy {
 public:
  // Throws Error.
  GuardedCopy(const std::string& scratch, const ViewPlaces& places);
  GuardedCopy(const GuardedCopy&) = delete;
  GuardedCopy& operator=(const GuardedCopy&) = delete;
  ~GuardedCopy();

  // Leads the program's working folder, its arguments and its temporary files into the copy.
  void redirect(ProcessSpec& spec) const;
  // For a child that is about to start its program. Returns errno.
  int enter() const;

  // Each file of the copy has its real path after this.
  const std::string& root() const { return root_; }

 private:
  std::string root_, temporary_, working_folder_;
  int rules_ = -1;
};

}  // namespace hotwarp::experiment
