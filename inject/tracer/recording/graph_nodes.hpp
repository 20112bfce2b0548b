// A graph runs as a whole, so a kernel in one is recorded by running the nodes before it, and then the kernel, once
// more. That changes the program's data, and is done only in a run whose work is thrown away.
#pragma once

#include "inject/tracer/recording/launch_call.hpp"

namespace hotwarp::trace {

// The program may destroy its graph as soon as it is instantiated.
void keep_graph(CUgraphExec executable, CUgraph graph);

struct GraphNode {
  CUgraph graph;
  CUgraphNode node;
  LaunchCall call;
};

std::optional<GraphNode> find_node(CUgraphExec executable, const std::string& symbol,
                                   const std::array<std::uint32_t, 6>& shape);

// Both only queue the work, and throw recording::Obstacle.
void launch_ancestors(const GraphNode& node, CUstream stream);
void launch_alone(const GraphNode& node, CUstream stream);

}  // namespace hotwarp::trace
