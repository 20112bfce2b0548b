#include "model/runs/outputs.hpp"

#include <algorithm>

#include "model/kernels/kernel_name.hpp"

namespace hotwarp::inline model {

void Outputs::note_shapes(const std::vector<KernelLaunch>& launches) {
  constexpr std::size_t kMostShapes = 64;
  for (const KernelLaunch& launch : launches) {
    if (!launch.shape || shapes.size() >= kMostShapes) continue;
    KernelShape one{base_name(kernel_name(launch)), *launch.shape};
    if (std::ranges::count(shapes, one) == 0) shapes.push_back(std::move(one));
  }
}

}  // namespace hotwarp::inline model
