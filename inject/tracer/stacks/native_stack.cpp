#include "inject/tracer/stacks/native_stack.hpp"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <span>

#include "inject/tracer/host.hpp"
#include "inject/tracer/orders.hpp"

namespace hotwarp::trace {
namespace {

std::string build_id_in(const char* notes, std::size_t size) {
  const auto padded = [](std::size_t bytes) { return (bytes + 3) / 4 * 4; };
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    const auto note = field<ElfW(Nhdr)>(notes, at);
    const std::size_t content = at + sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && content + note.n_descsz <= size) return {notes + content, note.n_descsz};
    at = content + padded(note.n_descsz);
  }
  return {};
}

std::string own_path() {
  std::array<char, PATH_MAX> path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "";
}

Module describe(const dl_phdr_info& info) {
  Module module{info.dlpi_addr, ~std::uintptr_t{0}, 0, *info.dlpi_name != 0 ? info.dlpi_name : own_path()};
  for (const auto& part : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const std::uintptr_t start = info.dlpi_addr + part.p_vaddr;
    if (part.p_type == PT_NOTE && module.build_id.empty())
      module.build_id = build_id_in(reinterpret_cast<const char*>(start), part.p_memsz);
    if (part.p_type != PT_LOAD) continue;
    module.start = std::min(module.start, start);
    module.end = std::max<std::uintptr_t>(module.end, start + part.p_memsz);
  }
  return module;
}

// Null for code that was generated while the program ran.
const Module* module_at(std::uintptr_t address) {
  static auto& modules = *new std::vector<Module>;
  static unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* is_first) noexcept {
        if (std::exchange(*static_cast<bool*>(is_first), false)) {
          if (std::exchange(loads, info->dlpi_adds) == info->dlpi_adds) return 1;
          modules.clear();
        }
        guarded([&] { modules.push_back(describe(*info)); });
        return 0;
      },
      std::array{true}.data());
  const auto found = std::find_if(modules.begin(), modules.end(),
                                  [&](const Module& one) { return one.start <= address && address < one.end; });
  return found != modules.end() ? &*found : nullptr;
}

struct Walk {
  std::uintptr_t innermost, stop_start = 0, stop_end = 0;
  std::uintptr_t last_top = 0;
  std::vector<NativeStack::Frame> frames = {};
};

constexpr std::size_t kMostFrames = 128;

// A frame's return address lies in the frame that it called: at its top on x86, at its bottom on Arm.
_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* argument) {
  Walk& walk = *static_cast<Walk*>(argument);
  const std::uintptr_t address = _Unwind_GetIP(context), top = _Unwind_GetCFA(context);
  const std::uintptr_t bottom = std::exchange(walk.last_top, top);
  if (top <= walk.innermost) return _URC_NO_REASON;
  if (address == 0 || top <= bottom) return _URC_END_OF_STACK;
  const std::span words(reinterpret_cast<const std::uintptr_t*>(bottom), (top - bottom) / sizeof address);
  const auto slot = std::find(words.rbegin(), words.rend(), address);
  walk.frames.push_back({slot != words.rend() ? &*slot : nullptr, address});
  const bool is_last = walk.frames.size() == kMostFrames || (walk.stop_start <= address && address < walk.stop_end);
  return is_last ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// Each address that matches vouches for the size of the next frame, so no slot outside the stack is ever read.
bool is_current(const NativeStack& stack) {
  return std::all_of(stack.frames.begin(), stack.frames.end(), [](const NativeStack::Frame& frame) {
    return frame.slot == nullptr || *frame.slot == frame.address;
  });
}

bool is_plumbing(const Module& module) {
  const std::string_view name = std::string_view(module.path).substr(module.path.rfind('/') + 1);
  return name.starts_with("libhotwarp_tracer") || name.starts_with("libcupti.") || name.starts_with("libcuda.");
}

}  // namespace

std::uint64_t NativeStack::write(Encoder& out, std::uint64_t caller) const {
  for (std::size_t i = frames.size(); i-- > 0;) {
    const Module* module = module_at(frames[i].address);
    if (module == nullptr || is_plumbing(*module)) continue;
    const std::uint64_t path = out.text(real_path(module->path)), build_id = out.text(module->build_id);
    caller = out.site(Tag::kNativeSite, caller, path, build_id, std::uint64_t{frames[i].address - module->base});
  }
  return caller;
}

[[gnu::noinline]] const NativeStack& NativeStacks::here(const void* outermost) {
  constexpr std::size_t kMostStacks = 16384;
  if (size_ == kMostStacks) by_depth_.clear(), size_ = 0;
  const void* depth = __builtin_frame_address(0);
  std::vector<NativeStack>& stacks = by_depth_[depth];
  if (const auto known = std::find_if(stacks.begin(), stacks.end(), is_current); known != stacks.end()) return *known;

  Walk walk{reinterpret_cast<std::uintptr_t>(depth)};
  if (const Module* stop = outermost != nullptr ? module_at(reinterpret_cast<std::uintptr_t>(outermost)) : nullptr)
    walk = {walk.innermost, stop->start, stop->end};
  walk.frames.reserve(kMostFrames);  // Nothing may throw through the unwinder.
  _Unwind_Backtrace(add_frame, &walk);
  ++size_;
  NativeStack& stack = stacks.emplace_back(NativeStack{walk.frames});
  for (const NativeStack::Frame& frame : stack.frames) stack.hash = mix(stack.hash, frame.address);
  return stack;
}

}  // namespace hotwarp::trace
