#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/string_pool.hpp"

namespace hotwarp::inline model {

// The names of a stage and of those around it, outermost first. A name may hold any character, a slash too.
using StagePath = std::vector<std::string>;

// "run/step/solve". For showing only: it cannot be split again.
std::string path_text(const StagePath& path);

// A range's name without what changes from call to call: "aten::mm, seq = 12, op_id = 7" is "aten::mm", and
// "ProfilerStep#3" and "step 3" lose their numbers. "layer 3" keeps its own, which names a place and not an iteration.
std::string stage_name(std::string_view range_text);

// The same for millions of ranges, of which few differ in more than their numbers.
class StageNamer {
 public:
  // The id of the stage's name in `names`, which must be the same pool at every call.
  std::uint32_t intern(std::string_view range_text, StringPool& names);

 private:
  StringPool spellings_;
  std::vector<std::uint32_t> name_of_spelling_;
};

// What a library's own NVTX range stands for. Such a range is none of the user's stages.
enum class LibraryRange { kNone, kCompilation, kAutotuning, kOther };
LibraryRange library_range(std::string_view range_name);
// One of those that torch.compile puts around its own passes.
inline bool is_dynamos_range(std::string_view range_name) { return range_name.ends_with("(dynamo_timed)"); }

}  // namespace hotwarp::inline model
