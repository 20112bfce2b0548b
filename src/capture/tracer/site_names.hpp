// Completes a trace while the program's files are at hand, so that its lines can be shown on any machine.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "inject/tracer/trace_format.hpp"
#include "model/call_sites.hpp"

namespace hotwarp::capture {

// The names of native frames, and the source files that the user owns among all frames, as records of a trace.
class SiteNames {
 public:
  using Locate = std::function<std::string(const std::string&)>;  // Says where a module is to be read.

  explicit SiteNames(Locate locate) : locate_(std::move(locate)) {}

  // Looks up what it has not tried before, and returns whether it found any.
  bool add(const CallSites& sites);
  const std::string& records() const { return records_; }
  void append_to(const std::string& trace) const;

 private:
  Locate locate_;
  std::set<std::pair<std::string, std::uint64_t>> addresses_;
  std::set<std::string> files_;
  std::string records_;
};

// In as many records as it takes.
void append_text(const std::string& trace, trace::Tag tag, std::string_view text);

}  // namespace hotwarp::capture
