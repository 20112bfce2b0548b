// Any counters of a profile, as a table: what `hotwarp metrics` exports.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "model/runs/profile.hpp"

namespace hotwarp::inline result {

struct MetricTable {
  using Value = std::variant<std::monostate, double, std::string>;

  struct Column {
    std::string name;  // As it was asked for.
    std::string unit;
    std::vector<std::string> sources = {};  // What the values really are: that name, or what stood in for it.
  };
  struct Row {
    std::string kernel;
    KernelLaunch launch;
    StagePath stage;  // Empty if unknown, or if the launches are from several.
    std::uint64_t launches = 0;
    std::vector<Value> values = {};  // One for each column, in its unit. Over several launches, their mean.
  };

  std::vector<Input> inputs;
  bool per_kernel = false;
  std::vector<Column> columns;
  std::vector<Row> rows;  // In the order of their first launches.
  Notices notices;
};

}  // namespace hotwarp::inline result
