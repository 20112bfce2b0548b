#include "inject/tracer/recording/graph_nodes.hpp"

#include <map>
#include <mutex>
#include <set>

#include "inject/replay/start_kernel.hpp"
#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

using recording::require;

constexpr const char* kNotRun = "the part of its graph before it could not be run";

std::mutex graphs_mutex;
std::map<CUgraphExec, CUgraph>& graphs = *new std::map<CUgraphExec, CUgraph>;

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  HOTWARP_DRIVER(cuGraphGetNodes)(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) HOTWARP_DRIVER(cuGraphGetNodes)(graph, nodes.data(), &count);
  return nodes;
}

std::set<CUgraphNode> ancestors_of(CUgraphNode node) {
  const auto dependencies = HOTWARP_DRIVER(cuGraphNodeGetDependencies_v2);
  std::set<CUgraphNode> found;
  for (std::vector<CUgraphNode> left{node}; !left.empty();) {
    node = left.back(), left.pop_back();
    std::size_t count = 0;
    require(dependencies(node, nullptr, nullptr, &count), kNotRun);
    std::vector<CUgraphNode> parents(count);
    std::vector<CUgraphEdgeData> edges(count);
    if (count > 0) require(dependencies(node, parents.data(), edges.data(), &count), kNotRun);
    for (CUgraphNode parent : parents) {
      if (found.insert(parent).second) left.push_back(parent);
    }
  }
  return found;
}

}  // namespace

void keep_graph(CUgraphExec executable, CUgraph graph) {
  CUgraph copy = nullptr;
  HOTWARP_DRIVER(cuGraphClone)(&copy, graph);
  const std::lock_guard lock(graphs_mutex);
  graphs[executable] = copy;
}

std::optional<GraphNode> find_node(CUgraphExec executable, const std::string& symbol,
                                   const std::array<std::uint32_t, 6>& shape) {
  std::unique_lock lock(graphs_mutex);
  CUgraph graph = graphs[executable];
  lock.unlock();
  for (CUgraphNode node : graph != nullptr ? nodes_of(graph) : std::vector<CUgraphNode>()) {
    CUDA_KERNEL_NODE_PARAMS given = {};
    const char* name = nullptr;
    if (HOTWARP_DRIVER(cuGraphKernelNodeGetParams)(node, &given) != CUDA_SUCCESS ||
        HOTWARP_DRIVER(cuFuncGetName)(&name, given.func) != CUDA_SUCCESS || name != symbol)
      continue;
    LaunchCall call = call_with(given.func, given, given.kernelParams, given.extra);
    if (call.shape != shape) continue;
    for (const auto id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}) {
      CUlaunchAttributeValue value = {};
      HOTWARP_DRIVER(cuGraphKernelNodeGetAttribute)(node, id, &value);
      if (field<std::uint32_t>(&value, 0) != 0)
        call.attributes.push_back({id, field<std::array<std::uint32_t, 3>>(&value, 0)});
    }
    return GraphNode{graph, node, std::move(call)};
  }
  return std::nullopt;
}

void launch_ancestors(const GraphNode& node, CUstream stream) {
  CUgraph part = nullptr;
  CUgraphNode own = nullptr;
  require(HOTWARP_DRIVER(cuGraphClone)(&part, node.graph), kNotRun);
  require(HOTWARP_DRIVER(cuGraphNodeFindInClone)(&own, node.node, part), kNotRun);
  const std::set<CUgraphNode> ancestors = ancestors_of(own);
  for (CUgraphNode one : nodes_of(part)) {
    if (!ancestors.contains(one)) require(HOTWARP_DRIVER(cuGraphDestroyNode)(one), kNotRun);
  }
  CUgraphExec executable = nullptr;
  require(HOTWARP_DRIVER(cuGraphInstantiateWithFlags)(&executable, part, 0), kNotRun);
  require(HOTWARP_DRIVER(cuGraphLaunch)(executable, stream), kNotRun);
}

void launch_alone(const GraphNode& node, CUstream stream) {
  const LaunchCall& call = node.call;
  recording::start_kernel({call.function, call.shape, call.shared_bytes, call.attributes}, stream, call.arguments,
                          call.extra);
}

}  // namespace hotwarp::trace
