// From the name that a user asks for to the values that a profile has.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "measure/views/metric_table.hpp"
#include "model/kernels/metric_catalog.hpp"

namespace hotwarp::measure {

using NameSet = std::set<std::string, std::less<>>;

// A weighted mean. Text has one only while all agree.
class MetricMean {
 public:
  void add(double value, double weight);
  void add(const std::string& text);
  MetricTable::Value value() const;

 private:
  double mean_ = 0, weight_ = 0;
  std::optional<std::string> text_;
  bool has_text_changed_ = false;
};

class MetricColumn {
 public:
  MetricColumn(std::string name, const NameSet& available);

  bool is_missing() const { return ways_.empty(); }
  // Takes the launch's value by the best way that gives one, if any does.
  void add(const ProfiledLaunch& launch, MetricMean& mean);

  MetricTable::Column describe() const;
  // What stood in for the metric, or what to do if it is missing. Empty if there is nothing to say.
  std::string note() const;
  const std::string& advice() const { return advice_; }

 private:
  struct Way {
    MetricEquivalent metric;
    bool was_used = false;
  };

  std::string name_, unit_, advice_;
  bool is_rate_ = false;
  std::vector<Way> ways_;
};

// Throws Error if all are missing.
std::vector<MetricColumn> choose_columns(const std::vector<std::string>& wanted, const NameSet& available);

}  // namespace hotwarp::measure
