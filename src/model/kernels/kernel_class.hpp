// Whose a kernel is and what it does. This is the one place that reads either from a name; rules read the class.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/basics.hpp"
#include "model/kernels/operator_kind.hpp"

namespace hotwarp::inline model {

// What the user writes, which decides what they can change.
enum class Caller : std::uint8_t { kNative, kOpenAcc, kPyTorch, kJax, kCuPy, kNumba, kOtherFramework };
constexpr bool is_framework(Caller caller) { return caller > Caller::kOpenAcc; }

enum class Trait : std::uint8_t {
  // Of any kernel.
  kMayCommunicate,  // Replayed alone, it would wait for ever for its peers. So a name that only suggests it is enough.
  kUpdatesModel,
  kFusedOptimiser,
  kCompiledByTorch,
  kTriton,
  kFortran,
  kOutsideJit,  // XLA's, with a single operation.
  // Only of a library's, since the user may call a kernel anything.
  kFills,           // It only gives memory its first values: a constant, a count or random numbers.
  kCopies,          // From one type or layout to another.
  kOneOperator,     // It applies that to each element.
  kOffTensorCores,  // A product or a convolution in FP32.
  kBeforeTf32,      // It was written for a GPU that has none.
  kUnaligned,
  kPointToPoint,   // It sends and receives, and is no collective.
  kFinishesSplit,  // It sums the parts of a product.
  kChangesLayout,  // Between NCHW and NHWC.
  kNormalisesNchw,
  kLogSoftmax,
  kBackward,
  kTakesLists,
  kInterpolates,
  kGathers,
  kScatterAdds,
};

// What a kernel does. Its operator may do more, as a convolution also converts layouts.
struct KernelRole {
  OperatorKind kind = OperatorKind::kOther;
  MathType type = MathType::kUnknown;  // Of one that multiplies matrices.
};

struct KernelClass : KernelRole {
  std::string library = {};  // Who owns the code; empty if the user does.
  Caller caller = Caller::kNative;
  std::bitset<static_cast<std::size_t>(Trait::kScatterAdds) + 1> traits = {};

  bool has(Trait trait) const { return traits[static_cast<std::size_t>(trait)]; }
  // Its time includes waiting for other ranks.
  bool communicates() const { return kind == OperatorKind::kCommunication; }
};

// The evidence, strongest first, is the library that launched it, its namespace, the user's launch or source lines,
// and last its name and its parameters' types.
KernelClass classify(const KernelLaunch& launch);

// Whether this function is a library's as far as a name tells, whatever it takes as arguments.
bool has_library_name(std::string_view kernel_name);

// Equal for the kernels among which a library chooses by the sizes at hand.
std::string kernel_family(const std::string& kernel_name, const KernelClass& kernel);

}  // namespace hotwarp::inline model
