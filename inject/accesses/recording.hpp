// What the patch writes on the GPU during one launch, and the file in which the probe hands it to hotwarp.
// The probe is built from these sources by the hotwarp that reads the file, so this is no stored format.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): it spares nvcc the C++ library.

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace hotwarp::probe {

// The folder holds the patch, and the wanted launches: a line for each, "NUMBER GX GY GZ BX BY BZ MANGLED_NAME". In a
// replay, "ADDRESS:BYTES" follows for each allocation that the program had. The recording of the Nth is `launch-N`, or
// `launch-N.failed` with the reason.
constexpr const char* kFolderVariable = "HOTWARP_PROBE_FOLDER";
// If this is set, the program is left to finish. Otherwise it is killed after the last launch that is wanted.
constexpr const char* kToEndVariable = "HOTWARP_PROBE_TO_END";
constexpr const char* kPatchFile = "patch.cubin";
constexpr const char* kWantedFile = "wanted";

constexpr uint32_t kLanes = 32, kSectorBytes = 32;
constexpr uint32_t kMostSites = 2048, kSamples = 64, kFirstTurns = 3, kCountedBlocks = 32;
constexpr uint32_t kMostPages = 4096, kPageShift = 21, kWordsPerPage = (1U << kPageShift) / kSectorBytes / 32;

// Once a kernel has run for kFootprintNs, only the counted blocks are followed. At kLongestNs, it is ended.
constexpr uint64_t kFootprintNs = 1'200'000'000, kLongestNs = 2'000'000'000;

enum Space : uint32_t { kNoSpace, kGlobal, kShared, kLocal };
enum Flag : uint32_t { kReads = 1, kWrites = 2, kPrefetches = 8 };  // As the Sanitizer API has them.

// One warp's execution of one instruction.
struct Request {
  uint32_t lanes, is_locked;
  uint64_t addresses[kLanes];
};

// An instruction, as the counted blocks executed it. A copy from global to shared memory is two.
struct Site {
  uint64_t pc;
  uint32_t space, flags, bytes, turns;
  unsigned long long requests;
  Request samples[kSamples];   // A uniform sample of them.
  Request first[kFirstTurns];  // Those of one warp in the middle of the grid, in order.
};

struct Header {
  unsigned long long start_ns;
  uint32_t was_counted[kCountedBlocks];
  uint32_t lost_footprint, lost_sites, was_ended;
};

// A bit for each sector.
struct Page {
  uint32_t read[kWordsPerPage], written[kWordsPerPage];
};

// It starts as zeros. Sites and pages are found by their keys, which are never zero.
struct Recording {
  Header header;
  unsigned long long site_keys[kMostSites], page_keys[kMostPages];
  Site sites[kMostSites];
  Page pages[kMostPages];
};

// The sectors that a launch touched of one allocation.
struct Footprint {
  uint64_t address, bytes;
  uint64_t read, written, touched;
  uint64_t first, end;
};

// The file has this, the sites, the footprints and then the kernel's cubin.
struct FileHead {
  Header header;
  uint64_t pid, number, kernel_pc, kernel_bytes;
  uint64_t sites, footprints;
};

}  // namespace hotwarp::probe
// NOLINTEND(modernize-avoid-c-arrays)
