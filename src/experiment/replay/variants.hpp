// What is to run in a recorded kernel's place: its edited source, other files, and the points of a sweep.
#pragma once

#include <map>

#include "experiment/replay/compiler.hpp"
#include "experiment/try/variant.hpp"
#include "model/basics.hpp"
#include "model/notice.hpp"

namespace hotwarp::experiment {

struct ReplayOptions {
  std::string kernel;  // A regular expression.
  std::vector<std::string> files;
  std::vector<Knob> macros;
  std::vector<std::string> grids, blocks;  // "256", "16x16", or with a macro's name in place of a number.
  std::optional<Flags> flags;
  std::optional<double> tolerance_pct;
  std::string range, step_at;  // For the step that is predicted.
};

struct KernelVariant {
  std::string name = {};
  std::string code = {}, symbol = {};
  std::optional<Dim3> grid = {}, block = {};
  std::map<std::string, std::string> macros = {};
  std::string error = {};       // Why there is no code.
  bool is_as_recorded = false;  // Its machine code is.
  bool has_other_data = false;  // The initial values of its variables.
};

// Throws Error if a size is malformed, or if there are too many points.
void check_sweep(const ReplayOptions& options);

bool is_edited(const store::RecordedKernel& kernel, const store::Recording& recording);

// Kernels of one file share its compilation.
class VariantMaker {
 public:
  VariantMaker(const store::Recording& recording, const ReplayOptions& options, std::string work)
      : recording_(recording), options_(options), work_(std::move(work)) {}

  std::vector<KernelVariant> make(store::RecordedKernel& kernel, Notices& notices);

 private:
  using Job = std::pair<std::string, Flags>;
  struct Original {
    store::RecordedKernel& kernel;
    std::string cubin;
  };

  std::vector<KernelVariant> build(const std::vector<std::string>& files, const Original& original, Notices& notices);
  KernelVariant built(KernelVariant point, const Job& job, const Original& original, bool takes_any) const;
  void compile_all(const std::vector<Job>& jobs);
  Flags usual_flags(const store::RecordedKernel& kernel, std::string_view recorded) const;
  Job as_it_was(const store::RecordedKernel& kernel, const Flags& flags) const;
  std::optional<Flags> find_exact_flags(const store::RecordedKernel& kernel, std::string_view recorded,
                                        const Flags& usual);

  const store::Recording& recording_;
  const ReplayOptions& options_;
  std::string work_;
  std::map<Job, Compiled> compiled_;
};

}  // namespace hotwarp::experiment
