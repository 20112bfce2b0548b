#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/kernels/counters.hpp"

namespace hotwarp::pipeline {

// Finds kernels in a folder of source code, for captures without line information.
class SourceFinder {
 public:
  explicit SourceFinder(const std::string& folder);  // Throws Error if it is not a folder.

  // The kernel's definition or, for a generated name or a lambda, the method it comes from.
  std::optional<SourceLocation> find_kernel(const std::string& kernel_name) const;

  // Fills in a line's missing text, from the file whose path ends most like the location's.
  void add_text(SourceLocation& location) const;

 private:
  struct Definition {
    SourceLocation location;
    bool is_kernel;
  };
  void index_file(const std::string& path);

  std::vector<std::string> files_;
  std::multimap<std::string, Definition> definitions_;  // By "function" and by "Class::function".
};

}  // namespace hotwarp::pipeline
