// The progress line of work that several threads share.
#pragma once

#include <cstddef>
#include <string_view>

namespace hotwarp::inline base {

// Later activities are shown as "[done/total] activity". A total under 2 ends the count.
void count_progress(std::size_t done, std::size_t total);
void show_activity(std::string_view activity);

}  // namespace hotwarp::inline base
