#include "inject/tracer/stacks/autograd.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <typeinfo>

#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

// get_current_node returns a shared_ptr or, from PyTorch 2.13 or so, an intrusive pointer, which fills only the first
// word of one. The node's number follows its virtual table and its share of either kind of pointer.
using SharedNode = std::shared_ptr<const char>;
constexpr std::size_t kNumberAfterWeakThis = 24, kCountAt = 8, kNumberAfterCount = 16;

std::uint64_t (*peek)() = nullptr;
std::atomic<SharedNode (*)()> current_node = nullptr;

// The caller owns what is left in these words.
std::array<const char*, 2> call(SharedNode (*get)()) {
  alignas(SharedNode) std::array<const char*, 2> words{nullptr, ""};
  asm volatile("" : : "r"(&words) : "memory");  // The compiler would drop stores to an object that is yet to be made.
  new (&words) SharedNode(get());
  asm volatile("" : : "r"(&words) : "memory");
  return words;
}

bool is_intrusive = false;

// The engine holds the node too, so ours is never the last reference.
std::atomic_ref<std::uint32_t> count_of(const char* node) {
  return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(const_cast<char*>(node) + kCountAt));
}

BackwardNode describe(const char* node, std::size_t number_at) {
  const auto* type = field<const std::type_info*>(field(node, 0) - sizeof(void*), 0);
  return {type->name(), field<std::uint64_t>(node, number_at)};
}

// Nothing is written to a node until a second reference has been seen to raise its count by one.
bool has_known_count(const char* node, SharedNode (*get)()) {
  const std::uint32_t before = count_of(node);
  call(get);
  return count_of(node) == before + 1 && count_of(node)-- > 0;
}

}  // namespace

bool find_autograd() {
  void* library = current_node == nullptr ? dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  SharedNode (*get)() = nullptr;
  if (library == nullptr) return true;
  if (!find(library, "_ZN2at15sequence_number4peekEv", peek) ||
      !find(library, "_ZN5torch8autograd16get_current_nodeEv", get))
    return false;
  const auto [node, second_word] = call(get);
  is_intrusive = second_word != nullptr;
  if (node == nullptr) current_node = get;
  return true;
}

std::uint64_t nodes_made() { return current_node != nullptr ? peek() : 0; }

BackwardNode running_backward_node() {
  const auto get = current_node.load();  // Another thread may give it up meanwhile.
  if (get == nullptr) return {};
  if (!is_intrusive) {
    const SharedNode node = get();
    return node ? describe(node.get(), kNumberAfterWeakThis) : BackwardNode{};
  }
  const char* node = call(get)[0];
  if (node == nullptr) return {};
  if (static const bool kIsKnown = has_known_count(node, get); !kIsKnown) return current_node = nullptr, BackwardNode{};
  --count_of(node);
  return describe(node, kNumberAfterCount);
}

}  // namespace hotwarp::trace
