// Builds the tables of kernels, transfers and calls, from events or from other tables.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "result/analysis.hpp"

namespace hotwarp::measure {

Tally tally_of(std::vector<Nanos> durations_ns);
Tally tally_without_median(const std::vector<Nanos>& durations_ns);

// Gathers launches by name and shape.
class KernelTable {
 public:
  // The launches' own durations, where they are known, give exact medians.
  void add(const ShapeStats& launches, std::vector<Nanos> durations_ns = {});
  void add(const KernelStats& kernel);

  // Longest total first.
  std::vector<KernelStats> finish() &&;

 private:
  std::size_t add(const std::string& name, const ShapeStats& launches);  // Returns the shape's index.

  std::map<std::string, KernelStats> kernels_;
  std::map<std::pair<std::string, std::optional<LaunchShape>>, std::size_t> shapes_;
  std::map<std::pair<std::string, std::string>, std::string> names_;  // Working out a name is slow.
  std::map<std::string, std::map<std::string, Nanos>> operator_ns_;
  std::map<std::string, std::map<std::size_t, std::vector<Nanos>>> durations_ns_;  // By name and shape.
};

// Sums the rows of the same transfer, call or graph, and puts the longest first.
void consolidate_tables(Tables& tables);

}  // namespace hotwarp::measure
