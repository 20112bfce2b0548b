#include "import/cubin/line_table.hpp"

#include <elfutils/libdw.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/text.hpp"
#include "import/cubin/elf.hpp"
#include "import/cubin/source_path.hpp"
#include "model/call_sites.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::import::cubin {
namespace {

constexpr unsigned kFunctionShift = 32;

bool read_relocation(Elf_Data* data, int index, GElf_Rela& entry) {
  if (data->d_type == ELF_T_RELA) return gelf_getrela(data, index, &entry) != nullptr;
  GElf_Rel plain;
  if (gelf_getrel(data, index, &plain) == nullptr) return false;
  entry = {plain.r_offset, plain.r_info, 0};
  return true;
}

// Every function's lines start at address 0 until the relocations are applied, so they would interleave. This puts the
// function of each relocation at an address of its own, and returns their symbols in that order.
std::vector<std::string> relocate(Elf* elf) {
  std::vector<std::string> symbols;
  Elf_Data* lines = elf_getdata(find_section(elf, ".debug_line"), nullptr);
  Elf_Scn* symbol_section = find_section(elf, ".symtab");
  GElf_Shdr header;
  if (lines == nullptr || lines->d_buf == nullptr || gelf_getshdr(symbol_section, &header) == nullptr) return symbols;
  for (const char* name : {".rel.debug_line", ".rela.debug_line"}) {
    Elf_Data* relocations = elf_getdata(find_section(elf, name), nullptr);
    GElf_Rela entry;
    for (int index = 0; relocations != nullptr && read_relocation(relocations, index, entry); ++index) {
      GElf_Sym symbol;
      std::uint64_t address = 0;
      const auto symbol_index = static_cast<int>(GELF_R_SYM(entry.r_info));
      if (gelf_getsym(elf_getdata(symbol_section, nullptr), symbol_index, &symbol) == nullptr) continue;
      const char* symbol_name = elf_strptr(elf, header.sh_link, symbol.st_name);
      if (symbol_name == nullptr || lines->d_size < sizeof address || entry.r_offset > lines->d_size - sizeof address)
        continue;
      symbols.emplace_back(symbol_name);
      char* place = static_cast<char*>(lines->d_buf) + entry.r_offset;
      std::memcpy(&address, place, sizeof address);
      address += (std::uint64_t{symbols.size()} << kFunctionShift) + static_cast<std::uint64_t>(entry.r_addend);
      std::memcpy(place, &address, sizeof address);
    }
  }
  return symbols;
}

// The user cannot edit atomicAdd or a Kokkos view, so code inlined from those stays with the line that called it.
bool is_library_header(std::string_view path) {
  if (is_library_source(path)) return true;
  return contains(path, "include/") &&
         contains_any(path, {"/crt/", "include/sm_", "include/device_", "include/cuda_", "include/vector_",
                             "include/math_", "include/cuda/", "include/cccl/", "include/cub/", "include/c++/",
                             "include/cooperative_groups", "include/texture_", "include/curand_", "include/mma."});
}

struct SourceFile {
  std::string path;
  bool is_librarys = false;
};

// What is worked out once for each file and function.
struct Known {
  std::map<const char*, SourceFile> files;  // libdw keeps each file's name once.
  std::map<std::string_view, bool> runs_callable;
  bool was_librarys = false;  // The row that was last kept.
};

void add_row(Dwarf_Line* line, const std::vector<std::string>& symbols, Known& known, LineTable& table) {
  Dwarf_Addr address = 0;
  int number = 0;
  bool is_end = false;
  const char* file = dwarf_linesrc(line, nullptr, nullptr);
  dwarf_lineaddr(line, &address);
  dwarf_lineno(line, &number);
  dwarf_lineendsequence(line, &is_end);
  const std::uint64_t function = address >> kFunctionShift;
  if (file == nullptr || function == 0 || function > symbols.size() || number <= 0) return;
  auto& [path, is_librarys] = known.files[file];
  if (path.empty()) path = normal_path(file), is_librarys = is_library_header(path);
  const std::string& symbol = symbols[function - 1];
  const auto [runs_callable, is_new] = known.runs_callable.try_emplace(symbol);
  if (is_new) runs_callable->second = callable_of(KernelLaunch{symbol, symbol}).has_value();
  auto& rows = table.functions[symbol];
  std::uint64_t offset = address - (function << kFunctionShift);
  if (!rows.empty() && !is_end && is_librarys) return;
  // Of several rows at one address, the first is the outermost caller. Around a lambda, that is only its loop.
  if (!rows.empty() && !is_end && runs_callable->second && (offset == rows.back().offset || known.was_librarys)) {
    offset = rows.back().offset;
    rows.pop_back();
  }
  if (!rows.empty() && offset <= rows.back().offset) return;
  rows.push_back({offset, table.files.intern(path), is_end ? 0 : static_cast<std::uint32_t>(number)});
  known.was_librarys = is_librarys && !is_end;
}

}  // namespace

const LineTable::Row* LineTable::row_at(const std::vector<Row>& rows, std::uint64_t offset) {
  const auto next = std::ranges::upper_bound(rows, offset, {}, &Row::offset);
  return next == rows.begin() || next[-1].line == 0 ? nullptr : &next[-1];
}

LineTable read_line_table(std::string_view cubin) {
  LineTable table;
  // Most large cubins are libraries without lines, so look before making the copy that relocation needs.
  if (find_section(open_elf(cubin).get(), ".debug_line") == nullptr) return table;
  const std::string image(cubin);
  const ElfFile elf = open_elf(image);
  const std::vector<std::string> symbols = relocate(elf.get());
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr),
                                                           dwarf_end);
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  for (Dwarf_Off at = 0; dwarf_next_lines(dwarf.get(), at, &at, &unit, nullptr, nullptr, &lines, &count) == 0;) {
    Known known;
    for (std::size_t i = 0; i < count; ++i) add_row(dwarf_onesrcline(lines, i), symbols, known, table);
  }
  return table;
}

}  // namespace hotwarp::import::cubin
