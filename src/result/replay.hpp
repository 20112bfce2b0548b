// What `hotwarp replay` measured. docs/guide-kernel.md explains it.
#pragma once

#include "result/trials.hpp"

namespace hotwarp::inline result {

// What its counters on the replay show.
struct KernelDiagnosis {
  struct Fault {
    std::string cause, title, summary, action;
    std::optional<double> saving_pct;  // Of the kernel's time.
    std::string file;
    std::uint32_t line;
  };

  std::string variant = {};  // Empty for the original.
  std::string bound = {}, bound_reason = {};
  std::vector<Fault> findings = {};
  std::string set_aside = {};                                  // Why there are none.
  std::optional<std::vector<std::string>> memory_errors = {};  // If compute-sanitizer ran.
};

// Times are of one launch, averaged as the program's launches are spread over the recorded ones.
struct ReplayedKernel {
  std::string name;
  bool is_faithful = false;  // Its replay gave the outputs that it gave in the program.
  std::string reason = {};   // Why not.
  std::uint64_t launches = 0;
  std::optional<double> program_ns = {}, baseline_ns = {};
  std::vector<Trial> variants = {};  // What they predict is a saving of the step.
  std::optional<KernelDiagnosis> diagnosis = {};

  const Trial* best() const;  // Null if none is faster.
};

struct Replay {
  std::string gpu = {};
  bool is_per_step = false;
  std::optional<double> step_ns = {}, predicted_step_ns = {};  // With the best variant of each kernel.
  std::vector<ReplayedKernel> kernels = {};
  Notices notices = {};
};

}  // namespace hotwarp::inline result
