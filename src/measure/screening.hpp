// The way from a timeline as it was read to the part of it that is analysed.
#pragma once

#include <string>

#include "measure/damage.hpp"
#include "measure/one_time_costs.hpp"
#include "measure/scope.hpp"

namespace hotwarp::measure {

struct Screened {
  ScopedView view;  // Without impossible work, and without the libraries' own ranges, which are no stages.
  Damage damage;
  OneTimeCosts costs;
  bool has_stages;  // Anywhere in the run.
};

// Of `range`, if one is named.
Screened screen(const Timeline& timeline, const std::string& range);

}  // namespace hotwarp::measure
