// What --range and --kernel choose. Where they choose nothing, the Error offers other names.
#pragma once

#include <string>

#include "model/runs/profile.hpp"
#include "result/analysis.hpp"

namespace hotwarp::pipeline {

void check_range_exists(const Profile& profile, const std::string& range);
void keep_matching_kernels(const std::string& expression, Analysis& analysis);

}  // namespace hotwarp::pipeline
