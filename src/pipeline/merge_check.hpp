// Makes sure that traces reduced here and elsewhere belong in one report.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "store/summary_file.hpp"

namespace hotwarp::pipeline {

class MergeCheck {
 public:
  MergeCheck(store::ReduceChoices wanted, Notices& notices) : wanted_(std::move(wanted)), notices_(notices) {}

  // Without --range, the first trace decides.
  const std::string& range() const { return wanted_.range; }
  // Throws Error if the trace covers another range, and warns of the other choices that differ.
  void check_choices(const store::ReducedTrace& trace);
  // A folder often holds a trace beside its summary, and the process must count once.
  bool is_new(const store::ReducedTrace& trace, const ProcessReport& report);

 private:
  struct Seen {
    std::optional<std::int64_t> rank;
    bool is_summary;
  };
  void warn_once(const std::string& text);

  store::ReduceChoices wanted_;
  Notices& notices_;
  bool is_first_ = true;
  std::map<std::tuple<std::string, std::string, std::int64_t, std::optional<Nanos>>, std::vector<Seen>> seen_;
};

}  // namespace hotwarp::pipeline
