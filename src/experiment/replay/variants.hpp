// What is to run in a recorded kernel's place: its edited source, other files, and the points of a sweep.
#pragma once

#include <map>

#include "experiment/player/kernel_variant.hpp"
#include "experiment/replay/compiler.hpp"
#include "experiment/try/variant.hpp"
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
  bool diagnoses = false;
  double longest_compilation_s = 1200;  // A file of heavy templates takes some minutes.
};

// Throws Error if a size is malformed, or if there are too many points.
void check_sweep(const ReplayOptions& options);

bool is_edited(const store::RecordedKernel& kernel, const store::Recording& recording);

// Kernels of one file share its compilation.
class VariantMaker {
 public:
  VariantMaker(const store::Recording& recording, const ReplayOptions& options, std::string work)
      : recording_(recording), options_(options), place_{std::move(work), options.longest_compilation_s} {}

  const Workplace& place() const { return place_; }

  std::vector<KernelVariant> make(store::RecordedKernel& kernel, Notices& notices);
  // The source as it was recorded, with one flag more or less. Nothing unless the build's flags can be proved.
  std::optional<KernelVariant> with_flag(store::RecordedKernel& kernel, const std::string& added,
                                         const std::string& removed);

 private:
  using Job = std::pair<std::string, Flags>;
  struct Original {
    store::RecordedKernel& kernel;
    std::string cubin;
    std::map<Job, Compiled> rebuilt = {};  // Linked for this kernel, where it has to be.
  };

  std::vector<KernelVariant> build(const std::vector<std::string>& files, Original& original, Notices& notices);
  Original as_recorded(store::RecordedKernel& kernel) const;
  KernelVariant built(KernelVariant point, const Job& job, const Original& original, bool takes_any) const;
  bool is_launcher(const std::string& file) const;
  Compiled compile_one(const Job& job, const store::RecordedKernel& kernel) const;
  std::vector<Job> parts_of(const Job& job, const store::RecordedKernel& kernel) const;
  Compiled link_one(const Job& job, const Original& original) const;
  void compile_all(const std::vector<Job>& jobs, Original& original);
  Flags usual_flags(const store::RecordedKernel& kernel, std::string_view recorded) const;
  std::vector<Job> jobs_of(const std::vector<std::string>& files, const std::vector<KernelVariant>& points,
                           const Flags& flags, const store::RecordedKernel& kernel) const;
  Job as_it_was(const store::RecordedKernel& kernel, const Flags& flags) const;
  std::optional<Flags> find_exact_flags(Original& original, const Flags& usual);

  const store::Recording& recording_;
  const ReplayOptions& options_;
  Workplace place_;
  std::map<Job, Compiled> compiled_;
};

}  // namespace hotwarp::experiment
