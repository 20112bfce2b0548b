// What hotwarp knows about GPUs beyond what their captures tell.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/environment.hpp"

namespace hotwarp::inline model {

// What pinned copies between the host and the GPU reach.
struct Link {
  double bytes_per_ns = 0, least_bytes_per_ns = 0;
  bool is_known = false;  // Otherwise it is the best that this kind of GPU has, and the machine may give far less.
};

// What a matrix product computes in.
enum class MathType : std::uint8_t { kFp64, kFp32, kTf32, kHalf, kFp8, kFp4, kUnknown };
std::string_view to_string(MathType type);  // "half" stands for FP16 and BF16, which are equally fast.

struct GpuFacts {
  bool is_nvidia = true;
  std::string_view chip = {};                                // One of its family, as `ncu --chips` names it.
  std::optional<bool> has_tensor_cores = {}, has_tf32 = {};  // Empty if the GPU is not known.
  bool is_data_centre = false;                               // Its TF32 peak is several times its FP32 peak.
  std::optional<Link> link = {};                             // None if it shares the host's memory.
  std::optional<double> dram_bytes_per_s = {};

  // Dense, with the tensor cores and without them. Both are empty if the GPU or its clock is not known.
  std::map<MathType, double> peak_flop_per_s = {}, pipe_flop_per_s = {};

  double warp_mma_share = 1;         // Of the tensor cores' peak, what `wmma` and `mma.sync` can reach.
  double shared_bytes_per_sm = 0;    // 0 if not known.
  double reserved_shared_bytes = 0;  // By the driver, for each block.
  double blocks_per_sm = 32;

  // What this chip calls a metric that hotwarp knows by another name. Nothing if it has no such counter.
  std::optional<std::string> own_name(std::string_view metric) const;
};

GpuFacts gpu_facts(const Device& device);
// Of the first device that the run used.
GpuFacts gpu_facts(const Environment& environment);

// "HMMA", with any modifiers.
bool is_tensor_opcode(std::string_view opcode);

constexpr double kRegistersPerSm = 65536;  // Since Maxwell.

// The most registers a thread may have if this many blocks are to fit an SM.
double registers_allowed(double threads_per_block, double blocks, double registers_per_sm);

}  // namespace hotwarp::inline model
