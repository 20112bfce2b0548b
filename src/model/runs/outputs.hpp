// What a program's runs gave as their results, as far as the judge of results needs it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/basics.hpp"

namespace hotwarp::inline model {

// A text is kept whole if it is small. Of a larger one, and of an array, the numbers are folded into a few sums.
struct WrittenFile {
  std::string path;  // Relative, if it is in the working folder.
  std::uint64_t bytes = 0;
  std::string sha256 = {};  // Empty if it was too large to read.
  std::optional<std::string> text = {};
  std::vector<double> sums = {};
  std::string rest_sha256 = {};  // Of all that is not in the sums.
};

struct RunOutputs {
  enum class Listing {
    kNone,
    kByTime,  // What changed in the working folder meanwhile, which others may have written.
    kByView,  // All that it wrote, and no more.
  };

  std::optional<std::string> ending = {};  // "exited with status 0". Empty if hotwarp stopped it.
  std::vector<std::string> words = {};     // Of its command, and the values of its knobs.
  std::string printed = {};
  std::uint64_t early_lines = 0;  // Those that it is known to have printed before its first kernel.
  Listing listing = Listing::kNone;
  std::vector<WrittenFile> files = {};
};

inline std::string_view to_string(RunOutputs::Listing listing) {
  return std::array{"none", "by_time", "by_view"}.at(static_cast<std::size_t>(listing));
}

struct TensorSketch {
  std::string kind;  // "weights", "inputs", "outputs", "loss", "gradients" or "updates"
  std::uint32_t step = 0;
  std::string name = {};  // With its shape.
  double norm = 0;
  std::vector<double> sums = {};  // With random signs, so that they are as far from another's as the tensor is.

  bool operator==(const TensorSketch&) const = default;
};

// The data of a PyTorch program's first steps.
struct FirstSteps {
  static constexpr double kFp32Rounding = 0x1p-20;  // Of a long sum, which is some 16 times that of one number.

  bool is_rehearsal = false;        // From a fixed seed, and without dropout.
  double nudge = 0;                 // The share by which its weights were moved at first.
  double rounding = kFp32Rounding;  // Of the coarsest type that it computes in.
  bool has_dropout = false;
  std::vector<TensorSketch> tensors = {};
};

struct KernelShape {
  std::string kernel;  // Without its template's arguments, which may hold the block size.
  LaunchShape shape;

  bool operator==(const KernelShape&) const = default;
};

struct Outputs {
  std::vector<RunOutputs> runs = {};
  std::vector<FirstSteps> first_steps = {};
  std::vector<KernelShape> shapes = {};  // Of some of its launches, since a program may print its block size.

  void note_shapes(const std::vector<KernelLaunch>& launches);
};

}  // namespace hotwarp::inline model
