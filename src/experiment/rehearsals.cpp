#include "experiment/rehearsals.hpp"

#include <algorithm>
#include <filesystem>

#include "base/system/console.hpp"
#include "compare/results/tensors.hpp"

namespace hotwarp::experiment {
namespace {

FirstSteps first_steps_of(const Rehearsal& side, double nudge) {
  std::vector<FirstSteps>& known = side.outputs.first_steps;
  const auto found = std::ranges::find_if(known, [&](auto& one) { return one.is_rehearsal && one.nudge == nudge; });
  if (found != known.end()) return *found;
  print_message("Recording the first steps, to compare the results");
  const TemporaryFolder scratch;
  const Hook hook(std::filesystem::absolute(scratch.path()));
  ProcessSpec program = side.program;
  hook.throw_switches(side.switches, program);
  hook.rehearse(nudge, program);
  const PrivateView view(offered_isolation().best, program.working_folder, {hook.folder()}, side.build);
  run_process(view.enclose(program));
  FirstSteps steps = hook.first_steps().value_or(FirstSteps());
  steps.is_rehearsal = true;
  steps.nudge = nudge;
  return known.emplace_back(std::move(steps));
}

}  // namespace

void rehearse(const Rehearsal& baseline, const Rehearsal& candidate) {
  if (offered_isolation().best == Isolation::kNone) return;
  const FirstSteps before = first_steps_of(baseline, 0);
  if (before.tensors.empty()) return;
  const FirstSteps after = first_steps_of(candidate, 0);
  if (!after.tensors.empty() && after.tensors != before.tensors)
    first_steps_of(baseline, compare::nudge_for(before, after));
}

}  // namespace hotwarp::experiment
