// A cubin that was built with -lineinfo holds its own PTX. From that a kernel can be compiled in another way, with no
// knowledge of its build.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hotwarp::experiment {

class Ptx {
 public:
  Ptx(std::string_view cubin, const std::string& symbol);

  bool has_kernel() const { return !body_.empty(); }
  // It finds its place by blockIdx.x * blockDim.x, and so may not mind the size of its blocks.
  bool follows_block_size() const;

  std::string text() const { return before_ + bounds_ + body_ + after_; }
  std::string with_launch_bounds(std::uint32_t threads, std::uint32_t blocks) const;
  // As --prec-div=false --prec-sqrt=false would have made it.
  std::string with_approximations() const;

 private:
  std::string before_, bounds_, body_, after_;  // The kernel's directives and its instructions, and all around them.
};

}  // namespace hotwarp::experiment
