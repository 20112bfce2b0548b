// A timeline reduced to the sequence of its launches, in which loops are the parts that repeat.
#pragma once

#include <vector>

#include "measure/site_index.hpp"

namespace hotwarp::measure {

// All that one call gave the GPU: a kernel, a copy or a whole graph.
struct Launch {
  enum Work : std::uint8_t {
    kKernel = 1,
    kFills = 2,     // An upload, a fill or random numbers: what set-up consists of.
    kComputes = 4,  // A kernel that neither fills nor converts from one type or layout to another.
    kReadsBack = 8,
    kModel = 16,
    kBackward = 32,
    kUpdate = 64,     // An optimiser's.
    kAutograd = 128,  // The backward pass made the call itself, rather than a graph that holds one.
  };

  Nanos start = 0, end = 0;  // Of the call, and of the last of its work.
  float gpu_ns = 0;
  std::uint32_t name : 23 = 0;         // Counts from 0. Shapes do not tell names apart.
  std::uint32_t follows_wait : 1 = 0;  // Its thread waited for the GPU since its last launch.
  std::uint32_t work : 8 = 0;
};

struct LaunchSequence {
  LaunchSequence(const View& timeline, const SiteIndex& sites);

  std::vector<Launch> launches;        // In order of launch, over all threads.
  std::vector<std::uint16_t> threads;  // Of each.
  std::vector<Index> family_of_name;
  // A place is a family of kernels under one stack. Only hotwarp's own stacks say where in a function they are, so
  // with any other input these two are empty, and a place is a family.
  std::vector<Index> places, place_sites;
  // Waits have places too, which show a loop whose body is otherwise another loop.
  struct Wait {
    Index next_launch, place;
    std::uint16_t thread;
  };
  std::vector<Wait> waits;
  std::vector<Interval> pauses;   // Of the tracer.
  std::vector<Interval> untimed;  // Those, and the times in which tracing slowed the program so much as to mislead.
  bool has_optimiser = false;     // By the stacks. Otherwise updates are guessed from the names of kernels.

  Index family(std::size_t launch) const { return family_of_name[launches[launch].name]; }
  Index place(std::size_t launch) const { return places.empty() ? family(launch) : places[launch]; }
  std::size_t place_count() const { return std::max(family_of_name.size(), place_sites.size()); }
  // hotwarp ended the trace while the program went on.
  bool is_cut_off() const { return !pauses.empty() && pauses.back().end == kLatestTime; }
  // The first launch at or after a time. It is quickest if that is soon after `earliest`, which it must not precede.
  Index first_from(Nanos time, Index earliest = 0) const;
};

}  // namespace hotwarp::measure
