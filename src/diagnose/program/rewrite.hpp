// A change after which the GPU is given other work: some of it gets shorter, and some goes, with the calls for it.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {

class Rewrite {
 public:
  explicit Rewrite(const Program& program) : seen(program), program_(program) {}

  // A device node is changed once at most. `left` is a share of its time.
  void shorten(Index node, double left) { note(node, std::min(left, 1.0), true); }
  // It takes on the work of others.
  void scale(Index node, double factor) { note(node, factor, true); }
  // Its launch goes, and the launch before it does what is left.
  void absorb(Index node, double left) { note(node, std::min(left, 1.0), false); }
  void remove(Index node) { absorb(node, 0); }

  // Locates the finding, too. `spread` is how far the saving may lie from what the replay gives, as factors.
  Opportunity priced(Finding finding, Estimate spread) &&;

  Sightings seen;  // The nodes as they are now.

 private:
  struct Change {
    float left = 1;
    bool is_launched = true, is_made = false;
  };
  void note(Index node, double left, bool is_launched);

  const Program& program_;
  std::set<const KernelStats*> kernels_;
  std::vector<Change> changes_;  // Empty until a node is changed, as in most traces.
};

// The share of its time that a node's operator would take in this type, at this share of that type's peak. It needs the
// operator's shapes.
std::optional<double> share_left_at_roof(const Program& program, const DeviceNode& node, MathType type,
                                         double share_of_peak);

}  // namespace hotwarp::diagnose
