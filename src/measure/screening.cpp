#include "measure/screening.hpp"

#include <utility>
#include <vector>

#include "model/kernel_library.hpp"

namespace hotwarp::measure {

Screened screen(const Timeline& timeline, const std::string& range) {
  auto [sound, removed] = without_impossible_work(View{timeline});
  Damage damage(sound, std::move(removed));
  std::vector<LibraryRange> kinds(sound.range_names.size());
  for (Index name = 0; name < kinds.size(); ++name) {
    if (sound.range_names[name] != range) kinds[name] = library_range(sound.range_names[name]);
  }
  OneTimeCosts costs(sound, kinds);
  sound.ranges =
      sound.ranges.where([&](const Range& one, Index /*index*/) { return kinds[one.name] == LibraryRange::kNone; });
  const bool has_stages = !sound.ranges.empty();
  return {view_of_range(sound, range), std::move(damage), std::move(costs), has_stages};
}

}  // namespace hotwarp::measure
