#include <exception>
#include <new>

#include "base/system/signals.hpp"
#include "cli/commands.hpp"
#include "cli/outcome.hpp"

namespace hotwarp::cli {
namespace {

void add_commands(Command& root) {
  add_profile_command(root);
  add_analyze_command(root);
  add_try_command(root);
  add_replay_command(root);
  add_compare_command(root);
  add_launch_command(root);
  add_attach_command(root);
  add_metrics_command(root);
  add_list_command(root);
  add_run_command(root);
  add_reduce_command(root);
  add_export_command(root);
  add_recordings_command(root);
  add_doctor_command(root);
  add_skill_command(root);
  add_completion_command(root);
}

ExitStatus run(int argc, char** argv) {
  own_signals();
  claim_outcome_file();
  try {
    return end_with(run_command_line(argc, argv, add_commands));
  } catch (const Error& error) {
    return end_with(error);
  } catch (const std::bad_alloc&) {
    return end_with(Error("out of memory", "Capture a shorter part of the program, or use a larger machine."));
  } catch (const std::exception& error) {
    return end_with(Error(error.what(), "If the input is valid, please report this as a bug."));
  }
}

}  // namespace
}  // namespace hotwarp::cli

int main(int argc, char** argv) { return static_cast<int>(hotwarp::cli::run(argc, argv)); }
