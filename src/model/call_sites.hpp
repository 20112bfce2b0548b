// Where in the program things happen. A site is a frame and the site that called it, so one number names a whole stack.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/memo.hpp"

namespace hotwarp::inline model {

using Index = std::uint32_t;
constexpr Index kNoIndex = ~Index{0};

// One input of an operator.
struct Operand {
  std::vector<std::int64_t> shape;
  std::string type;  // "bfloat16". Empty for what is no tensor.
  // These two are known only of products, convolutions and attention.
  std::vector<std::int64_t> values = {};  // Of a flag, a whole number or a list of them.
  std::vector<std::int64_t> strides = {};

  auto operator<=>(const Operand&) const = default;
};

// "64x128, 128x10"
std::string shapes_text(const std::vector<Operand>& operands);

struct Frame {
  enum class Kind : std::uint8_t {
    kPython,
    kNative,
    kOperator,   // "aten::mm"
    kModule,     // The class of a framework's layer.
    kBackward,   // An autograd node. Its caller is the line of the forward pass that made it.
    kOptimiser,  // Marks an optimiser's step, in a trace that has no Python frames to do so.
    kFirstWork,  // Marks the first launch or copy of one call of the operator above it.
  };

  Kind kind = Kind::kPython;
  std::string function = {};
  std::string file = {};   // Of its source. Without debug information, a native frame has none.
  std::uint32_t line = 0;  // 0 if unknown.
  // A native frame's executable or library and its return address there, unless a name and a line replace it.
  std::string module = {}, build_id = {};
  std::uint64_t address = 0;
  std::vector<Operand> operands = {};

  auto operator<=>(const Frame&) const = default;
};

// Whose code a frame is.
struct FrameClass {
  bool is_users = false;          // Rather than a library's, the system's or a compiler's.
  std::string_view library = {};  // Of those that launch only their own kernels.
  bool is_runtime = false;        // CUDA's, which launches anyone's.
  bool is_triton = false;         // Its launcher, which starts only what was written in Python.
  bool is_autotuner = false;      // A library's function that times candidates, or compiles them.
  bool is_generated = false;      // Inductor wrote its file.
  bool is_wrapper = false;        // The user's own `parallel_for`. Only what it launches can show that.
};
FrameClass classify(const Frame& frame);
// By Inductor.
bool is_generated_source(std::string_view file);
// Of the system, the toolkit or a framework, wherever that is kept.
bool is_library_source(std::string_view file);

// A site's caller has a lower number than the site.
class CallSites {
 public:
  Index frame(const Frame& frame);
  Index site(Index caller, Index frame);
  Index site(Index caller, const Frame& inner) { return site(caller, frame(inner)); }

  std::size_t size() const { return sites_.size(); }
  Index caller_of(Index site) const { return sites_[site].caller; }
  Index frame_number(Index site) const { return sites_[site].frame; }
  const Frame& frame_of(Index site) const { return frames_[sites_[site].frame]; }
  const FrameClass& class_of(Index site) const { return classes_[sites_[site].frame]; }
  const std::vector<Frame>& frames() const { return frames_; }
  const std::vector<FrameClass>& classes() const { return classes_; }
  void mark_as_wrapper(Index frame) { classes_[frame].is_wrapper = true; }

  std::map<std::string, std::string> sources;  // The content of the user's files, by path.

 private:
  struct Site {
    Index caller, frame;
  };

  std::vector<Frame> frames_;
  std::vector<FrameClass> classes_;
  std::map<Frame, Index> frame_numbers_;
  std::vector<Site> sites_;
  Memo<2, Index> site_numbers_;
};

}  // namespace hotwarp::inline model
