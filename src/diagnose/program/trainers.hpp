// Where a library runs the training loop, the user changes its settings and not its code.
#pragma once

#include "measure/site_index.hpp"
#include "result/finding.hpp"

namespace hotwarp::diagnose {

// Adds the setting of Hugging Face's Trainer or of Lightning to each finding that has one.
void name_trainer_settings(const measure::SiteIndex& sites, std::vector<Finding>& findings);

// The classes of the modules around a site, outermost first, if they are all a library's.
std::vector<std::string> modules_below_line(const measure::SiteIndex& sites, Index site);

}  // namespace hotwarp::diagnose
