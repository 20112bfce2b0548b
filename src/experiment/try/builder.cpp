#include "experiment/try/builder.hpp"

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"

namespace hotwarp::experiment {

void stop_if_interrupted(const ProcessResult& result) {
  if (take_interrupts() || result.ending == ProcessResult::Ending::kInterrupted) throw Interrupted();
}

Build Builder::make(const Variant& variant) {
  const ProcessSpec command = variant.build_command(options_);
  if (session_.options().in_place) in_place_ = variant;
  Build build = in_place_ ? build_in_place(command, options_.build_folder) : build_in_view(command);
  stop_if_interrupted(build.result);
  return build;
}

void Builder::build_baseline() {
  print_message("Building the baseline");
  baseline_ = make(baseline_variant(options_));
  session_.use_build(baseline_.changes);
  if (!baseline_.result.succeeded()) {
    throw Error(strf("the build {}{}", baseline_.result.describe(), capture::last_words(baseline_.result)),
                "Fix that, and try again." + in_place_hint(session_.isolation()), ExitStatus::kChildFailed);
  }
  if (!baseline_.device_code_hash) {
    throw Error(strf("{} rebuilt no CUDA code", shell_word(options_.build)),
                "The command must recompile files that are up to date too, as `make -B` and `cmake --build build "
                "--clean-first` do. With --in-place, name the folder that it writes to with --build-folder.");
  }
}

void Builder::have_in_place(const Variant& variant) {
  if (!in_place_ || in_place_ == variant) return;
  if (const ProcessResult result = make(variant).result; !result.succeeded())
    throw Error(strf("the build {}{}", result.describe(), capture::last_words(result)), "", ExitStatus::kChildFailed);
}

}  // namespace hotwarp::experiment
