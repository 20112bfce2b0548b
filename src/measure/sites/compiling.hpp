// Where torch.compile's graphs break, what that costs the host, and what it compiled again.
#pragma once

#include <string_view>
#include <vector>

#include "measure/site_index.hpp"

namespace hotwarp::measure {

// Which code a site lies in.
class CompiledCode {
 public:
  explicit CompiledCode(const SiteIndex& sites);

  // Below a function that was given to torch.compile, whether or not that could compile it.
  bool is_entered(Index site) const { return is_entered_(site); }
  // The generated file, or nothing.
  std::string_view piece(Index site) const { return pieces_[site + 1]; }

 private:
  SiteIndex::Within is_entered_;
  std::vector<std::string_view> pieces_;
};

void add_compiling(const View& timeline, const SiteIndex& sites, Code& code);

}  // namespace hotwarp::measure
