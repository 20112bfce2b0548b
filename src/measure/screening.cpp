#include "measure/screening.hpp"

#include <utility>
#include <vector>

#include "base/parallel.hpp"
#include "model/stage_name.hpp"

namespace hotwarp::measure {

Screened screen(const Timeline& timeline, const std::string& range) {
  std::pair<View, ImpossibleWork> sifted = without_impossible_work(View{timeline});
  const View& sound = sifted.first;
  std::vector<LibraryRange> kinds(sound.range_names.size());
  for (Index name = 0; name < kinds.size(); ++name) {
    if (sound.range_names[name] != range) kinds[name] = library_range(sound.range_names[name]);
  }
  View staged = sound;
  staged.ranges =
      sound.ranges.where([&](const Range& one, Index /*index*/) { return kinds[one.name] == LibraryRange::kNone; });
  std::optional<ScopedView> view;
  std::optional<Damage> damage;
  std::optional<OneTimeCosts> costs;
  run_together({[&] { view.emplace(view_of_range(staged, range)); },
                [&] { damage.emplace(sound, std::move(sifted.second)); }, [&] { costs.emplace(sound, kinds); }});
  return {std::move(view).value(), std::move(damage).value(), std::move(costs).value(), !staged.ranges.empty()};
}

}  // namespace hotwarp::measure
