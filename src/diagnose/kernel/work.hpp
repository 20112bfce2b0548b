// What a launch does, in the terms by which an expert would know its kind.
#pragma once

#include <vector>

#include "diagnose/kernel/counters.hpp"

namespace hotwarp::diagnose {

// One kind of memory instruction, summed over the launch. Totals alone give only the requests and the sectors.
struct Flow {
  double requests = 0, threads = 0, bytes = 0;
  double sectors = 0, ideal_sectors = 0, wavefronts = 0;

  double width() const;  // Bytes for each thread.
  double ideal_bytes() const { return kSectorBytes * ideal_sectors; }
};

// Where most of the time goes, if few lanes are left in it, and a count that each thread has loaded sets its
// iterations.
struct UnevenLoop {
  const Instruction* branch;
  double lanes;
};

struct Work {
  explicit Work(const Counters& counters);

  Flow loads, stores, shared_loads, shared_stores;
  double warps = 0, instructions = 0;
  double multiplies = 0, matrix_multiplies = 0, arithmetic = 0;  // Warp instructions; the last is all floating point.
  double barriers = 0, shuffles = 0;
  double flops = 0;  // Outside the tensor cores.
  MathType type = MathType::kFp32;

  Amount data_bytes;         // How much is read at all: its footprint, or else what DRAM delivered.
  Amount least_bytes;        // What must cross DRAM, both ways.
  double written_bytes = 0;  // Known only with the footprint.
  bool has_footprint = false;
  bool is_product = false;      // Little but multiply-adds, on operands that are loaded and used many times.
  bool is_stencil = false;      // Each point that it writes loads several neighbours.
  bool is_tree = false;         // It combines values in shared memory, with fewer threads after each barrier.
  bool has_recurrence = false;  // Most of its traffic is in loops whose iterations must follow each other.
  bool loads_tables = false;
  bool has_stack_of_calls = false;  // Its local memory serves calls to other files, and is no array of its own.

  std::vector<int> depths;  // As `load_depths` gives them.
  // Of its global loads, those whose address comes from any load, from an index, and from a search or a walk.
  double dependent_share = 0, indexed_share = 0, walk_share = 0;
  std::optional<UnevenLoop> uneven_loop;

  // Neighbouring threads' values then need not be neighbours, so no tile and no wide load can serve them.
  bool is_indexed() const { return indexed_share > 0.5; }
  bool is_walk() const { return walk_share > 0.5; }
  // It stores to the same places many times, as an elimination does, and that is a fair part of its traffic.
  bool works_in_place() const {
    return rewrites() >= 8 && 10 * stores.bytes > loads.bytes && barriers > 0 && !is_indexed();
  }
  // A block's threads meet all along their way. One reduction has ten barriers at most.
  bool has_item_per_block() const { return per_warp(barriers) > 32; }
  // A block meets more often than it loads, and loads what it has just agreed on, as a greedy search does.
  bool takes_rounds() const { return has_item_per_block() && barriers > loads.requests && dependent_share > 0.5; }
  double rewrites() const;  // How often a byte is stored; 0 if not known.

  double per_warp(double count) const;
  double reuse() const;  // How often a byte is loaded; 0 if not known.
};

}  // namespace hotwarp::diagnose
