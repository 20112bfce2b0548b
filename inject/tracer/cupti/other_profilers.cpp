#include "inject/tracer/cupti/other_profilers.hpp"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <utility>

#include "inject/tracer/cupti/cupti_library.hpp"
#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

constexpr std::array kFirstCalls{"cuptiSubscribe",
                                 "cuptiSubscribe_v2",
                                 "cuptiActivityRegisterCallbacks",
                                 "cuptiActivityRegisterTimestampCallback",
                                 "cuptiActivityEnable",
                                 "cuptiFinalize"};

// Each of them takes at most four integers or pointers, which are passed on as they came.
using CuptiFunction = CUptiResult (*)(void*, void*, void*, void*);
std::array<CuptiFunction, kFirstCalls.size()> originals{};
void (*make_way)() = nullptr;

template <std::size_t kNumber>
CUptiResult detour(void* first, void* second, void* third, void* fourth) {
  if (!is_inside_tracer()) guarded(make_way);
  return originals[kNumber](first, second, third, fourth);
}

constexpr auto kDetours = []<std::size_t... kNumbers>(std::index_sequence<kNumbers...>) {
  return std::array<CuptiFunction, kFirstCalls.size()>{detour<kNumbers>...};
}
(std::make_index_sequence<kFirstCalls.size()>());

// As a debugger does it, which leaves the page's protection alone. Where that is forbidden, nothing changes.
void overwrite(const void* place, std::uintptr_t value) {
  const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0) return;
  std::ignore = pwrite(memory, &value, sizeof value, static_cast<off_t>(reinterpret_cast<std::uintptr_t>(place)));
  close(memory);
}

// For the libraries that are loaded later, and for `dlsym`.
void redirect_symbol(std::size_t number) {
  Dl_info library;
  ElfW(Sym)* symbol = nullptr;
  const auto original = reinterpret_cast<std::uintptr_t>(originals[number]);
  if (dladdr1(reinterpret_cast<void*>(original), &library, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
      symbol != nullptr)
    overwrite(&symbol->st_value, symbol->st_value + reinterpret_cast<std::uintptr_t>(kDetours[number]) - original);
}

// For a library that is linked to CUPTI already: the slots through which it calls other libraries.
int redirect_slots(dl_phdr_info* module, std::size_t /*size*/, void* /*nothing*/) {
  const std::span parts(module->dlpi_phdr, module->dlpi_phnum);
  const auto dynamic = std::ranges::find(parts, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (dynamic == parts.end()) return 0;
  std::uintptr_t table = 0, bytes = 0;
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module->dlpi_addr + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_JMPREL) table = entry->d_un.d_ptr;
    if (entry->d_tag == DT_PLTRELSZ) bytes = entry->d_un.d_val;
  }
  if (table < module->dlpi_addr) table += module->dlpi_addr;  // The loader has not always added it.
  for (const auto& relocation : std::span(reinterpret_cast<const ElfW(Rela)*>(table), bytes / sizeof(ElfW(Rela)))) {
    const auto* slot = reinterpret_cast<const CuptiFunction*>(module->dlpi_addr + relocation.r_offset);
    if (const auto* found = std::ranges::find(originals, *slot); found != originals.end() && *slot != nullptr)
      overwrite(slot, reinterpret_cast<std::uintptr_t>(kDetours[found - originals.begin()]));
  }
  return 0;
}

}  // namespace

void watch_for_other_profilers(void (*step_aside)()) {
  if (std::exchange(make_way, step_aside) != nullptr) return;
  for (std::size_t number = 0; number < kFirstCalls.size(); ++number) {
    if (find(cupti.library, kFirstCalls[number], originals[number])) redirect_symbol(number);
  }
  dl_iterate_phdr(redirect_slots, nullptr);
}

}  // namespace hotwarp::trace
