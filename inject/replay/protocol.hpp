// How hotwarp drives the player, which is a process of its own since a static binary cannot load the driver, and since
// a kernel that faults takes its context with it. `player FOLDER...` takes the addresses of those recorded
// launches, and then answers each line of its input with one that begins with kDone or kFailed. It ends with its input.
//
//   open INDEX                                       Goes on to that folder's launch, with all slots empty.
//   load SLOT GRID(3) BLOCK(3) SHARED PREFERS SYMBOL CUBIN
//                                                    Slot 0 is the original, and comes first. PREFERS is 0 to leave
//                                                    the size of L1 to the driver, and 1 to have it as recorded.
//   launcher SLOT LIBRARY                            Loads host code that launches kernels in the original's place.
//   run SLOT                                         Launches it once and nothing else, for a tool that is watching.
//   check SLOT PATCH [OFFSET BYTES]...               Launches with those extents zeroed, and writes a patch of what is
//                                                    not as recorded. Answers with a stray write's address, or 0.
//   probe OFFSET BYTES                               Zeroes that, launches the original, and answers with a Refilling.
//   time SLOT LEAD_UP COUNT                          Answers with the nanoseconds of that many launches.
//
// Pairs of symbols may follow `load` and `launcher`: a recorded variable's, and the one that it has in that code.
// Files are named within its working folder, so no word holds a space.
#pragma once

#include <string_view>

namespace hotwarp::recording {

// What the L2 cache holds as a timed launch starts: its restored outputs, other data that must first be written back,
// or as much of its memory as fits, just read.
enum class LeadUp { kRestoring, kFlush, kReading };
// What a launch leaves in memory that was zeroed: what the recorded one did, or other values.
enum class Refilling { kNone, kAsRecorded, kOther };

constexpr const char* kPlayerName = "hotwarp_player";
constexpr const char* kWatchedVariable = "HOTWARP_PLAYER_IS_WATCHED";  // By a tool that CUPTI would get in the way of.
constexpr std::string_view kDone = "hotwarp-player: done", kFailed = "hotwarp-player: failed ";
constexpr const char* kAddressesTaken = "its addresses could not be had in another process";  // The next may have luck.
constexpr const char* kDamaged = "its recording is damaged, or from a newer hotwarp";

}  // namespace hotwarp::recording
