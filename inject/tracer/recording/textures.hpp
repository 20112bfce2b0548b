// A texture's handle is a small number and no pointer, so the recorder must know which ones there are.
#pragma once

#include "inject/tracer/recording/snapshot.hpp"

namespace hotwarp::trace {

void note_texture(CUcontext context, CUtexObject handle, bool exists);
// Those of a context that ends. Null stands for all, when calls are about to go unseen.
void forget_textures(CUcontext context);

// Describes those whose handles are among `numbers`, and has `snapshot` follow their memory. Throws Obstacle.
std::vector<recording::Texture> describe_textures(const std::set<std::uint64_t>& numbers, Snapshot& snapshot,
                                                  CUstream stream);

}  // namespace hotwarp::trace
