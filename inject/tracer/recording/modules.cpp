#include "inject/tracer/recording/modules.hpp"

#include <elf.h>

#include <algorithm>
#include <mutex>

#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

struct Loaded {
  Cubin cubin;
  CUmodule module;
  std::uint32_t loader;  // The thread, until the handle is known.
};

std::mutex loaded_mutex;
std::vector<Loaded>& loaded = *new std::vector<Loaded>;

// All zeros if it lies outside.
template <class Entry>
Entry entry_at(std::string_view file, std::uint64_t offset) {
  return offset <= file.size() && sizeof(Entry) <= file.size() - offset ? field<Entry>(file.data(), offset) : Entry{};
}

template <class Visit>
void for_each_symbol(std::string_view cubin, Visit visit) {
  const auto file = entry_at<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](std::size_t index) {
    return entry_at<Elf64_Shdr>(cubin, file.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (std::size_t index = 0; cubin.starts_with(ELFMAG) && index < file.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    for (std::uint64_t at = 0; at < std::min<std::uint64_t>(table.sh_size, cubin.size()); at += sizeof(Elf64_Sym)) {
      const auto symbol = entry_at<Elf64_Sym>(cubin, table.sh_offset + at);
      const std::string_view rest =
          cubin.substr(std::min<std::uint64_t>(section(table.sh_link).sh_offset + symbol.st_name, cubin.size()));
      if (symbol.st_shndx != SHN_UNDEF && symbol.st_size > 0) visit(rest.substr(0, rest.find('\0')), symbol);
    }
  }
}

}  // namespace

bool defines(std::string_view cubin, const std::string& symbol) {
  bool is_there = false;
  for_each_symbol(cubin, [&](std::string_view name, const Elf64_Sym& /*entry*/) { is_there |= name == symbol; });
  return is_there;
}

void keep_cubin(std::string_view cubin, CUmodule module) {
  const std::lock_guard lock(loaded_mutex);
  for (Loaded& one : loaded) one.loader = one.loader == thread_id() ? 0 : one.loader;
  loaded.push_back({std::make_shared<const std::string>(cubin), module, module == nullptr ? thread_id() : 0});
}

void forget_modules() {
  const std::lock_guard lock(loaded_mutex);
  loaded.clear();
}

void note_module(CUmodule module) {
  const std::lock_guard lock(loaded_mutex);
  for (Loaded& one : loaded) {
    if (one.module == module) one.module = nullptr;  // The handle of one that was unloaded.
    if (one.loader == thread_id()) one.module = module, one.loader = 0;
  }
}

Cubin find_cubin(CUmodule module, const std::string& symbol) {
  const std::lock_guard lock(loaded_mutex);
  Cubin latest;
  for (const Loaded& one : loaded) {
    if ((one.module != module && one.module != nullptr) || !defines(*one.cubin, symbol)) continue;
    if (one.module == module) return one.cubin;
    latest = one.cubin;
  }
  return latest;
}

std::vector<std::string> variables_of(std::string_view cubin) {
  constexpr int kCudaObject = 13;  // As older toolkits mark a variable.
  std::vector<std::string> names;
  for_each_symbol(cubin, [&](std::string_view name, const Elf64_Sym& entry) {
    const int type = ELF64_ST_TYPE(entry.st_info);
    // Literals and tables of virtual functions are the compiler's, and a new module brings its own.
    if ((type == STT_OBJECT || type == kCudaObject) && !name.starts_with('$') && !name.starts_with("_ZTV"))
      names.emplace_back(name);
  });
  return names;
}

}  // namespace hotwarp::trace
