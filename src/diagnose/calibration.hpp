// Every constant that was set by timing programs, as opposed to following from how a GPU works. They are from Hopper
// GPUs; docs/accuracy.md has the pairs, which are scored again whenever one of these changes.
#pragma once

#include "model/basics.hpp"
#include "result/finding.hpp"

namespace hotwarp::diagnose::calibration {

// A kernel that does no more than load and store one value takes this long under ncu, with cold caches. One that is
// shorter is mostly its launch, and no change to its code can save much.
constexpr double kLaunchSizedNs = 4000;

// In a kernel.

// The share of its nominal peak that each unit reaches in sound kernels. Refresh and turning the bus around hold DRAM,
// and the L2 that feeds it, under their peaks. Atomics on one address follow each other at about a third of their
// unit's peak, which is the rate that matters when they contend.
constexpr double kDramCeilingPct = 87, kL2CeilingPct = 88, kAtomicsCeilingPct = 33, kL1CeilingPct = 93;
constexpr double kIssueCeilingPct = 97, kFastPipeCeilingPct = 95, kSlowPipeCeilingPct = 93, kWidePipeCeilingPct = 90;
// Units overlap well but not perfectly. Under this norm, two that each need the whole time take a fifth longer.
constexpr double kOverlap = 4;
// Two launches of one kernel differ by about this share of its time.
constexpr double kLaunchNoise = 0.02;
// A block that reads DRAM holds its place for a round trip under load, besides its start and its drain.
constexpr double kShortestBlockNs = 900;
// The whole GPU starts blocks no faster than this, however little they do.
constexpr double kFastestBlockStartNs = 0.6;
// From no contention to a full SM, as the share of their cycles in which warps are ready but not picked.
constexpr double kContentionStarts = 0.3, kContentionFull = 0.6;
// From no queue behind a unit to all waiting being in its queue, as that unit's load.
constexpr double kQueuesStart = 0.5, kQueuesFull = 0.85;
// Tensor cores are at least four times faster than the user's own multiply-adds, but operands must still arrive.
constexpr double kLeftByTensorCores = 0.4;
// The share of its peak that a hand-written product reaches once it is tiled in shared memory and registers: on the
// FP32 pipe, and on the tensor cores before it is also padded and pipelined.
constexpr double kTiledPeakShare = 0.38, kTiledTensorPeakShare = 0.17;
// The share of DRAM's peak that a sum reaches with scalar loads in a grid-stride loop.
constexpr double kSummingDramShare = 0.72;
// For estimating counters: the cache lines that L2 takes from each SM in a cycle, the load of the busiest pipe in a
// loop of pure arithmetic, and the share of their cycles in which warps wait for a shared memory that is full.
constexpr double kL2WritesPerSmCycle = 0.3, kComputingLoad = 0.85, kSharedWaitShare = 0.75;
// Atomics on one address follow each other this closely.
constexpr double kAtomicTurnNs = 1.9;
// A measured speed-up is the predicted one to some power. Over the pairs of docs/accuracy.md, a tenth of those powers
// lie below the first of these and a tenth above the second.
constexpr double kLowSpeedUpPower = 0.49, kHighSpeedUpPower = 1.58;
// The mean error of a saving on blind cases. A rewrite that promises less may as well lose.
constexpr double kKernelError = 0.15;

// In a library.

// The share of its peak that a library reaches in a large product, in half precision and in TF32; that of fused
// attention, whose softmax keeps the tensor cores waiting; and that of DRAM, where a product is bound by it.
constexpr double kHalfPeakShare = 0.7, kTf32PeakShare = 0.5, kAttentionPeakShare = 0.35, kLibraryDramShare = 0.7;
// What FP32 matrix kernels lose, where shapes are unknown. TF32's peak is eight times FP32's on data-centre GPUs, of
// which real shapes keep about four. On the others the peaks are equal, and half precision doubles it.
constexpr Estimate kTensorCoreGain{0.72, 0.35, 0.82}, kGamingTensorCoreGain{0.4, 0.1, 0.65};
// Half precision doubles both the peak of TF32 and the values that memory delivers.
constexpr double kLeftByHalves = 0.5;
// Unaligned operands are loaded an element at a time, by kernels that were written for older GPUs.
constexpr double kLeftByAlignment = 0.3;
// Batch normalisation in NCHW gives each channel to one block, which leaves much of the GPU idle.
constexpr double kLeftOfNchwNorm = 0.4;
// A gather and a scatter read the rows, write a copy, read that, and add it with atomics. A sparse product only reads.
constexpr double kLeftBySparseProduct = 0.25;

// On the host.

// Compiled code gets from one launch to the next in a few microseconds. A framework's operators, traced, take up to a
// few hundred, and a graph replaces all of that too.
constexpr Nanos kNativeDispatchNs = 15'000, kFrameworkDispatchNs = 500'000;
// For a trace that shows no example of its own: a launch call, from it to an idle GPU's start, and between two queued
// kernels.
constexpr float kUsualLaunchNs = 4000, kUsualLaunchLagNs = 6000, kUsualQueueLagNs = 1500;
// Where a tracer's cost was not measured, it is the third that launch-bound programs lose under nsys. Where it was, a
// quarter of each call is still left as real.
constexpr double kUsualTracingShare = 1.0 / 3, kLargestTracingShare = 0.75;
// What hotwarp's own tracer adds, as a share of a traced launch call. A framework's many queries are slowed too.
constexpr double kNativeTracingShare = 0.5, kFrameworkTracingShare = 0.7;
// Tracing makes each block of a kernel stay this much longer, unless blocks end as fast as the GPU can start them.
constexpr double kTracedBlockNs = 85, kBlockStartNs = 0.7;
// Launching a graph costs the host about this for each node, and its nodes follow each other this closely.
constexpr float kNodeHostNs = 100, kNodeLagNs = 100;

// Moving data.

// Below this size a copy's fixed cost, which is the next figure, outweighs its bytes, and pinning hardly matters.
constexpr double kSmallCopyBytes = 256 << 10, kCostPerCopyNs = 6000;
constexpr double kPackedBytesPerNs = 10;   // One core's memcpy.
constexpr double kPinnedBytesPerNs = 2.7;  // What `cudaMallocHost` provides.
// The driver spends about twice as long on a page fault as the copy that serves it takes.
constexpr double kStallPerCopyTime = 3;
// Each further step of a fused chain still brings its arithmetic, and sometimes one more array.
constexpr float kFusedStepShare = 0.1F;

}  // namespace hotwarp::diagnose::calibration
