#include "base/system/progress.hpp"

#include <atomic>

#include "base/format.hpp"
#include "base/system/console.hpp"

namespace hotwarp::inline base {
namespace {

std::atomic<std::size_t> counted_done = 0, counted_total = 0;

}  // namespace

void count_progress(std::size_t done, std::size_t total) {
  counted_done = done;
  counted_total = total;
}

void show_activity(std::string_view activity) {
  const std::size_t total = counted_total;
  show_progress(total < 2 ? activity : strf("[{}/{}] {}", counted_done.load(), total, activity));
}

}  // namespace hotwarp::inline base
