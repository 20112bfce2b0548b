#include "experiment/replay/counterpart.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/pattern.hpp"
#include "import/cubin/code.hpp"
#include "import/cubin/elf.hpp"
#include "import/cubin/symbols.hpp"
#include "model/frame_names.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::experiment {
namespace {

using namespace import::cubin;

std::string bytes_in(std::string_view cubin, std::string_view section) {
  return std::string(section_bytes(open_elf(cubin).get(), section));
}

// Before Hopper, a kernel's literals are in a bank of constants beside its instructions.
std::string literals_of(std::string_view cubin, const std::string& symbol) {
  return bytes_in(cubin, ".nv.constant2." + symbol);
}

// Its static shared memory, and the threads of its __launch_bounds__. Neither shows in its instructions.
std::pair<std::uint64_t, std::string> demands_of(std::string_view cubin, const std::string& symbol) {
  constexpr char kSized = 4, kMostThreads = 5;  // Of an attribute: its form, and which it is.
  constexpr std::size_t kHeadBytes = 4;
  const ElfFile elf = open_elf(cubin);
  GElf_Shdr shared = {};
  gelf_getshdr(find_section(elf.get(), ".nv.shared." + symbol), &shared);
  const std::string info = bytes_in(cubin, ".nv.info." + symbol);
  for (std::size_t at = 0; at + kHeadBytes <= info.size();) {
    std::uint16_t bytes = 0;
    if (info[at] == kSized) std::memcpy(&bytes, &info[at + 2], sizeof bytes);
    if (info[at + 1] == kMostThreads) return {shared.sh_size, info.substr(at + kHeadBytes, bytes)};
    at += kHeadBytes + bytes;
  }
  return {shared.sh_size, ""};
}

std::vector<Sass> instructions_reached(std::string_view cubin, const std::string& symbol) {
  MachineCode code = read_machine_code(cubin);
  std::vector<Sass> all;
  for (const std::string& function : functions_reached(cubin, symbol)) {
    for (const Sass& one : code.functions[function]) all.push_back(code.is_linked() ? one.without_user_offset() : one);
  }
  return all;
}

// Its name in the source, and the file that it is private to, unless that is `own_file`. nvcc spells a file as a hash
// of its path, the length of its name, and that name.
std::pair<std::string, std::string> identity_of(const std::string& symbol, const std::filesystem::path& own_file) {
  static const Pattern kFile(R"(_[0-9a-f]{8}_(\d{1,4})_(\w+))"), kPunctuation(R"(\W)");
  const auto found = kFile.search(symbol);
  const std::string file(found ? (*found)[2].substr(0, std::stoul(std::string((*found)[1]))) : "");
  return {demangle(symbol), file == kPunctuation.replace_all(own_file.filename().string(), "_") ? "" : file};
}

}  // namespace

// An edit may change the types of its parameters or its template's arguments, and moving a file renames what is
// private to it.
std::string find_counterpart(std::string_view cubin, const store::RecordedKernel& kernel, bool takes_any) {
  const std::vector<std::string> kernels = read_machine_code(cubin).kernels;
  if (std::ranges::count(kernels, kernel.symbol) > 0) return kernel.symbol;
  for (const auto& spelling : std::initializer_list<std::string (*)(std::string_view)>{match_key, base_name}) {
    std::vector<std::string> alike;
    for (const std::string& symbol : kernels) {
      if (spelling(kernel_name({symbol, symbol})) == spelling(kernel.name)) alike.push_back(symbol);
    }
    if (alike.size() == 1) return alike.front();
  }
  return takes_any && kernels.size() == 1 ? kernels.front() : "";
}

std::map<std::string, std::string> renamed_variables(std::string_view cubin, const std::string& file,
                                                     std::string_view recorded, const std::string& unit) {
  std::map<std::pair<std::string, std::string>, std::string> symbols;
  for (const Variable& one : read_variables(cubin)) symbols[identity_of(one.symbol, file)] = one.symbol;
  std::map<std::string, std::string> renamed;
  for (const Variable& one : read_variables(recorded)) {
    const auto now = symbols.find(identity_of(one.symbol, unit));
    if (now != symbols.end() && now->second != one.symbol) renamed[one.symbol] = now->second;
  }
  return renamed;
}

bool is_rebuilt(std::string_view cubin, std::string_view recorded, const store::RecordedKernel& kernel) {
  const std::string symbol = find_counterpart(cubin, kernel, false);
  return !symbol.empty() && instructions_reached(cubin, symbol) == instructions_reached(recorded, kernel.symbol) &&
         literals_of(cubin, symbol) == literals_of(recorded, kernel.symbol);
}

// Under -G, a function may be reached through a table. In linked code, variables' addresses are not yet filled in.
bool is_as_recorded(std::string_view cubin, std::string_view recorded, const store::RecordedKernel& kernel) {
  const MachineCode code = read_machine_code(cubin);
  return !code.is_linked() && code.functions.size() == code.kernels.size() && is_rebuilt(cubin, recorded, kernel) &&
         demands_of(cubin, find_counterpart(cubin, kernel, false)) == demands_of(recorded, kernel.symbol);
}

bool has_other_data(std::string_view cubin, std::string_view recorded) {
  return std::ranges::any_of(std::array{".nv.constant3", ".nv.global.init"}, [&](const char* section) {
    return bytes_in(cubin, section) != bytes_in(recorded, section);
  });
}

}  // namespace hotwarp::experiment
