#include "pipeline/trying.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "diagnose/choosing/switches.hpp"
#include "pipeline/next_commands.hpp"
#include "store/manifest.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::pipeline {

void add_trials(const std::vector<std::string>& paths, Analysis& analysis) {
  for (const std::string& path : paths) {
    for (const store::ManifestFile& file : store::read_manifest(path).value_or(store::Manifest()).files) {
      if (file.role == store::ManifestFile::Role::kTrials)
        analysis.trials = store::read_trials_file(path + "/" + file.path);
    }
  }
  const std::vector<Trial> trials = analysis.trials ? analysis.trials->trials : std::vector<Trial>();
  for (Finding& finding : analysis.diagnosis.findings) {
    const diagnose::Switch* answer = diagnose::switch_for(analysis, finding);
    if (answer == nullptr) continue;
    const auto tried = std::ranges::find(trials, answer->name, &Trial::name);
    if (tried != trials.end() && tried->outcome != Trial::Outcome::kNotTried) {
      finding.trial = *tried;
      continue;
    }
    if (finding.trial) continue;
    finding.try_command = strf("hotwarp try{} --fix {}{} -- {}", answer->needs_build() ? " --build 'make -B'" : "",
                               answer->name, range_flag(analysis), program_of(analysis));
  }
}

}  // namespace hotwarp::pipeline
