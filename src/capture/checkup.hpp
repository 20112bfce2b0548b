// What this machine can capture, and how to fix what it cannot.
#pragma once

#include <string>
#include <vector>

#include "base/json_writer.hpp"

namespace hotwarp::capture {

struct Check {
  enum class Status { kOk, kWarning, kMissing, kUnknown };

  std::string name;  // As in the JSON, such as "counter_permission".
  Status status;
  std::string detail, remedy = {};
};

struct Checkup {
  std::vector<Check> checks;
  bool can_trace = false, can_collect_counters = false;
};

// Runs no CUDA program, and changes nothing.
Checkup check_machine();

std::string_view to_string(Check::Status status);

// The hotwarp.doctor/1 document.
void write_fields(JsonWriter& json, const Checkup& checkup);

}  // namespace hotwarp::capture
