#include "inject/tracer/stacks/call_sites.hpp"

#include "inject/tracer/host.hpp"
#include "inject/tracer/stacks/autograd.hpp"
#include "inject/tracer/stacks/sampler.hpp"

namespace hotwarp::trace {
namespace {

// A step of the largest models makes some tens of thousands of nodes.
constexpr std::size_t kMostNodes = 1U << 17U;

}  // namespace

std::string CallSites::prepare() {
  const bool follows_backward = find_autograd();
  std::string lost = find_python();
  if (!lost.empty() || follows_backward) return lost;
  return "This version of PyTorch is not supported, so its backward pass has no source lines.";
}

// A node is made just before its kernels are launched. One that launches none, such as a view, goes to the next line
// that does.
void CallSites::note_forward_line(std::uint64_t site) {
  static thread_local std::uint64_t noted = 0;
  const std::uint64_t made = nodes_made();
  if (made <= noted) return;
  forward_lines_.resize(kMostNodes);
  constexpr std::uint64_t kMostViews = 64;  // Any earlier ones were made while we were not looking.
  for (std::uint64_t node = std::max(noted, made - std::min(made, kMostViews)); node < made; ++node)
    forward_lines_[node % kMostNodes] = {node, site};
  noted = made;
}

// The node that adds to a parameter's gradient has no number. It runs just after the one that made that gradient.
std::uint64_t CallSites::forward_line_of(std::uint64_t node) {
  if (node == kUnnumberedNode) return last_backward_line_;
  const ForwardLine line = forward_lines_.empty() ? ForwardLine{} : forward_lines_[node % kMostNodes];
  return last_backward_line_ = line.node == node ? line.site : 0;
}

void CallSites::make_room() {
  constexpr std::size_t kMostKnown = 1U << 17U;
  if (known_.size() == kMostKnown) known_.clear();
}

std::uint64_t CallSites::of_sample(Encoder& out, const PythonStack& python, const NativeStack& native) {
  const std::uint64_t key = mix(python.hash(), native.hash);
  if (const auto found = known_.find(key); found != known_.end()) return found->second.whole;
  make_room();
  return (known_[key] = {0, native.write(out, python.write(out, 0))}).whole;
}

std::uint64_t CallSites::here(Encoder& out) {
  const char* thread = python_thread();
  const PythonStack python(thread, PythonMemory::kOwnThread);
  const NativeStack& native = native_.here(python_interpreter());
  const BackwardNode backward = running_backward_node();
  const std::uint64_t forward = backward.type != nullptr ? forward_line_of(backward.number) : 0;
  const std::uint64_t key = mix(mix(mix(python.hash(), native.hash), forward), backward.type);
  auto found = known_.find(key);
  if (found == known_.end()) {
    make_room();
    // Python that runs under a node, as a custom function or a recomputation does, lies inside it.
    const std::uint64_t root =
        backward.type != nullptr ? out.site(Tag::kBackwardSite, forward, out.text(backward.type)) : 0;
    const std::uint64_t line = python.write(out, root);
    found = known_.emplace(key, Known{line, native.write(out, line)}).first;
  }
  if (backward.type == nullptr) note_forward_line(found->second.line);
  // The backward pass has threads of its own, which only work while this one waits for them.
  if (backward.type == nullptr && (!python.empty() || python_interpreter() == nullptr)) note_driving_thread(thread);
  return found->second.whole;
}

}  // namespace hotwarp::trace
