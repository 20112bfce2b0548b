// Copies between the GPU and mapped files, on a few threads, since the host's side is ten times slower than the bus.
#pragma once

#include <functional>

#include "inject/replay/driver.hpp"

namespace hotwarp::recording {

constexpr const char *kNoRoom = "the GPU has no room for it", *kNotCopied = "its memory could not be copied";

void copy_to_gpu(CUdeviceptr address, std::string_view bytes);
// Calls `visit(bytes before it, piece)`, in no order and on several threads at once.
void download(CUdeviceptr address, std::uint64_t bytes,
              const std::function<void(std::uint64_t, std::string_view)>& visit);

}  // namespace hotwarp::recording
