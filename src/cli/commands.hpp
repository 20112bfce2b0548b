#pragma once

#include "cli/command.hpp"

namespace hotwarp::cli {

void add_analyze_command(Command& root);
void add_metrics_command(Command& root);
void add_profile_command(Command& root);
void add_launch_command(Command& root);
void add_attach_command(Command& root);
void add_try_command(Command& root);
void add_compare_command(Command& root);
void add_list_command(Command& root);
void add_recordings_command(Command& root);
void add_replay_command(Command& root);
void add_run_command(Command& root);
void add_reduce_command(Command& root);
void add_export_command(Command& root);
void add_doctor_command(Command& root);
void add_skill_command(Command& root);
void add_completion_command(Command& root);

}  // namespace hotwarp::cli
