// The counters that a report has for each instruction.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "import/ncu/module.hpp"
#include "import/ncu/wire.hpp"
#include "model/kernels/counters.hpp"

namespace hotwarp::import::ncu {

struct AddressedMetric {
  std::uint32_t name_id;
  Message metric;
};

bool is_read_by_address(std::string_view metric);

// Fills in the launch's code and its lines. A wait for a load counts on the line of that load. `module` may be null.
void read_instructions(const std::vector<AddressedMetric>& metrics, const std::shared_ptr<StringPool>& names,
                       Module* module, ProfiledLaunch& launch);

}  // namespace hotwarp::import::ncu
