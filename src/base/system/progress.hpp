// The progress line of work that several threads share.
#pragma once

#include <cstddef>
#include <string_view>

namespace hotwarp::inline base {

// Later steps are shown as "[done/total] step". A total under 2 ends the count.
void count_progress(std::size_t done, std::size_t total);
void show_step(std::string_view step);

}  // namespace hotwarp::inline base
