// Which process of a merged trace each of the devices' events belongs to. No event says so: a device's row is known by
// the device's number, and every process counts its correlation ids from the same start.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "import/pytorch/rank_tag.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::import {

struct EventPlace {
  Index row = 0;             // In Evidence::rows.
  Index follows = kNoIndex;  // The process of the host's event before it in the file.
  std::uint32_t correlation = 0;
  bool is_work = true;  // A kernel or a copy, rather than a wait or an overhead.
};

struct Evidence {
  struct Row {
    RankTag tag;
    std::string pid;
  };
  struct Process : Row {
    std::vector<std::uint32_t> launches;  // The correlation ids of the calls that can give a device work.
  };

  std::vector<Row> rows;
  std::vector<Process> processes;  // At least one.
  std::vector<EventPlace> events;
  bool is_interleaved = false;  // Some process's events go on after another's.

  // Whether the tool that merged them gave all of a rank's rows one id.
  bool has_one_pid_a_rank() const;
};

struct Owners {
  std::vector<Index> of_events;  // kNoIndex for a wait or an overhead that nothing places.
  std::uint64_t guessed = 0;     // How many of them another process could own as well.
};

// By the rows' tags or ids if they tell; else by the place in a file of whole traces; else by correlation ids.
Owners find_owners(const Evidence& evidence);

}  // namespace hotwarp::import
