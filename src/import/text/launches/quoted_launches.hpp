#pragma once

#include <cstddef>
#include <list>

#include "import/text/launches/ncu_launch.hpp"

namespace hotwarp::import {

// A write-up quotes a result again, whole or in part, to discuss it. This folds each such excerpt into the launch that
// it is from, and returns how many there were. Equal results within one passage are repeated launches, and all stay.
std::size_t fold_quoted_launches(std::list<LaunchDraft>& launches);

}  // namespace hotwarp::import
