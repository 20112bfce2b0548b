// hotwarp's side of inject/switches, which every Python that the program starts runs once it imports PyTorch or Triton.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "model/kernels/kernel_code.hpp"
#include "model/runs/outputs.hpp"

namespace hotwarp::experiment {

struct SwitchNotes {
  bool has_run = false;
  std::map<std::string, SourceLocation> thrown;  // By switch, with the user's line that its edit belongs to.
};

// For one run, which must be able to write to `folder()`.
class Hook {
 public:
  explicit Hook(const std::string& parent);

  const std::string& folder() const { return folder_.path(); }

  // Also sets the seed, unless the program sets its own.
  void throw_switches(const std::vector<std::string>& switches, ProcessSpec& spec) const;
  SwitchNotes switch_notes() const;

  // Records the first steps, and changes nothing.
  void observe(ProcessSpec& spec) const;
  // Records them from a fixed seed and without dropout, and then ends the program. So it needs a private view.
  void rehearse(double nudge, ProcessSpec& spec) const;
  // Nothing if the program made no model.
  std::optional<FirstSteps> first_steps() const;

  // Records PyTorch's allocations from the start. The text is empty for a process that did not run out of memory.
  void await_memory_failure(ProcessSpec& spec) const;
  std::string memory_at_failure(std::int64_t pid) const;

  // Has Triton note there how it compiles each kernel. The script compiles one again, from such a note.
  void note_triton(const std::string& notes, ProcessSpec& spec) const;
  std::string triton_script() const { return code_folder() + "/hotwarp_triton.py"; }

 private:
  // Its name ends like site-packages, so that its code is not taken for the user's.
  std::string code_folder() const { return folder() + "/hotwarp-packages"; }
  void add_to(ProcessSpec& spec) const;

  TemporaryFolder folder_;
};

}  // namespace hotwarp::experiment
