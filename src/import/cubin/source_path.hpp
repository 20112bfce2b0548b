// The compiler and the profiler each spell the path of a source file in their own way.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/string_pool.hpp"

namespace hotwarp::import::cubin {

// With forward slashes, and without "./", "//" or "folder/../". The files are on another machine, so links stay.
std::string normal_path(std::string_view path);

// Which of these normal paths names the same file. A relative path matches the one other that ends with it.
std::optional<std::uint32_t> find_same_file(const StringPool& paths, std::string_view path);

}  // namespace hotwarp::import::cubin
