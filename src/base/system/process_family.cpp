#include "base/system/process_family.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace hotwarp::inline base {

namespace {

struct RunningProcess {
  pid_t id = 0, parent = 0, group = 0;
  long long start = 0;
};

std::vector<RunningProcess> running_processes() {
  std::vector<RunningProcess> processes;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    std::ifstream file(entry.path() / "stat");
    RunningProcess process;
    std::string rest;
    if (!(file >> process.id) || !std::getline(file, rest, '\0')) continue;
    char state = 'Z';
    std::istringstream fields(rest.substr(rest.rfind(')') + 1));
    fields >> state >> process.parent >> process.group;
    for (int field = 6; field < 22; ++field) fields >> rest;  // As proc(5) counts them.
    fields >> process.start;
    if (state != 'Z') processes.push_back(process);
  }
  return processes;
}

bool has_variable(pid_t process, const std::string& wanted) {
  std::ifstream file("/proc/" + std::to_string(process) + "/environ");
  for (std::string variable; std::getline(file, variable, '\0');) {
    if (variable == wanted) return true;
  }
  return false;
}

}  // namespace

bool ProcessFamily::refresh() {
  const std::vector<RunningProcess> processes = running_processes();
  std::set<pid_t> found;
  const auto self = std::ranges::find(processes, getpid(), &RunningProcess::id);
  for (const RunningProcess& one : processes) {
    if (self != processes.end() && one.start >= self->start && has_variable(one.id, mark_)) found.insert(one.id);
  }
  for (bool grew = true; grew;) {
    grew = false;
    for (const auto& [id, parent, group, start] : processes) {
      if (members_.contains(id) || found.contains(parent) || group == child_) grew |= found.insert(id).second;
    }
  }
  members_ = std::move(found);
  return !members_.empty();
}

void ProcessFamily::send(int signal) {
  refresh();
  for (const pid_t member : members_) {
    if (getpgid(member) != child_) kill(member, signal);
  }
  kill(-child_, signal);
}

}  // namespace hotwarp::inline base
