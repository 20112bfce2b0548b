// The limits that every reader shares. Each is far above any real file.
#pragma once

#include <cstdint>

namespace hotwarp::import {

// Real profiles shrink 5 to 60 times. Below the floor any ratio is allowed, since small files compress oddly.
constexpr std::uint64_t kMostCompressionRatio = 1000;
constexpr std::uint64_t kCompressionRatioFloorBytes = std::uint64_t{64} << 20U;
constexpr int kMostCompressionLayers = 3;

// One launch or one module of a report. The largest real modules are about 300 MB.
constexpr std::uint64_t kLargestMessageBytes = std::uint64_t{1} << 30U;

// These files are held whole. A notebook with many images has tens of megabytes.
constexpr std::uint64_t kLargestNotebookBytes = 1'000'000'000;
// A million frames with several timers each.
constexpr std::uint64_t kLargestBenchmarkBytes = std::uint64_t{1} << 30U;
// The 1,000 launches that `profile` records at most, with 10,000 instructions each.
constexpr std::uint64_t kLargestAccessFileBytes = std::uint64_t{256} << 20U;
// A trace of a hundred processes, each with a thousand different kernels.
constexpr std::uint64_t kLargestSummaryBytes = std::uint64_t{1} << 30U;

}  // namespace hotwarp::import
