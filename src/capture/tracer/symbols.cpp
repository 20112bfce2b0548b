#include "capture/tracer/symbols.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>

#include "base/text.hpp"
#include "model/frame_names.hpp"

namespace hotwarp::capture {
namespace {

using Names = std::map<std::uint64_t, std::vector<Frame>>;

template <class Visit>
void for_each_section(Elf* elf, std::uint32_t type, Visit visit) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    Elf_Data* data =
        gelf_getshdr(section, &header) != nullptr && header.sh_type == type ? elf_getdata(section, nullptr) : nullptr;
    if (data != nullptr && data->d_buf != nullptr) visit(header, data);
  }
}

bool has_build_id(Elf* elf, const std::string& build_id) {
  bool is_found = build_id.empty();
  for_each_section(elf, SHT_NOTE, [&](const GElf_Shdr&, const Elf_Data* data) {
    is_found |= contains({static_cast<const char*>(data->d_buf), data->d_size}, build_id);
  });
  return is_found;
}

// A return address is just past its call, and may be past the end of its function.
void name_by_symbols(Elf* elf, std::uint32_t table, const std::set<std::uint64_t>& addresses, Names& names) {
  for_each_section(elf, table, [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      for (auto at = addresses.upper_bound(symbol.st_value);
           at != addresses.end() && *at <= symbol.st_value + symbol.st_size; ++at) {
        const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name != nullptr && !names.contains(*at)) names[*at] = {{Frame::Kind::kNative, function_name(name)}};
      }
    }
  });
}

std::string attribute_text(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word attribute_number(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
  return number;
}

// Adds the inlined calls that hold the address, outermost first. Returns whether any scope holds it.
bool find_inlined(Dwarf_Die* parent, Dwarf_Addr address, bool is_thorough, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die die;
  for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    const bool holds = dwarf_haspc(&die, address) == 1;
    if (holds && tag == DW_TAG_inlined_subroutine) calls.push_back(die);
    const bool may_hold = holds || is_thorough || tag == DW_TAG_namespace || tag == DW_TAG_module;
    if ((may_hold && find_inlined(&die, address, is_thorough, calls)) || holds) return true;
  }
  return false;
}

// `frames` holds the function that the symbols name.
void add_lines(Dwarf_Die* unit, Dwarf_Addr address, std::vector<Frame>& frames) {
  const std::filesystem::path folder = attribute_text(unit, DW_AT_comp_dir);
  const auto place = [&](const char* file, Dwarf_Word line) {
    if (file == nullptr) return;
    frames.back().file = (folder / file).lexically_normal();
    frames.back().line = static_cast<std::uint32_t>(line);
  };
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  std::vector<Dwarf_Die> calls;
  // An OpenMP region or a lambda is described inside its function, but its code lies outside.
  if (!find_inlined(unit, address, false, calls)) find_inlined(unit, address, true, calls);
  for (Dwarf_Die& call : calls) {
    place(dwarf_filesrc(files, attribute_number(&call, DW_AT_call_file), nullptr, nullptr),
          attribute_number(&call, DW_AT_call_line));
    const std::string linkage = attribute_text(&call, DW_AT_linkage_name);
    frames.push_back(
        {Frame::Kind::kNative, function_name(linkage.empty() ? attribute_text(&call, DW_AT_name) : linkage)});
  }
  Dwarf_Line* row = dwarf_getsrc_die(unit, address);
  if (int line = 0; row != nullptr && dwarf_lineno(row, &line) == 0) place(dwarf_linesrc(row, nullptr, nullptr), line);
}

void name_by_debug_information(Elf* elf, Names& names) {
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), dwarf_end);
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr; dwarf && dwarf_get_units(dwarf.get(), at, &at, nullptr, nullptr, &unit, nullptr) == 0;) {
    for (auto& [address, frames] : names) {
      if (frames.front().file.empty() && frames.size() == 1 && dwarf_haspc(&unit, address - 1) == 1)
        add_lines(&unit, address - 1, frames);
    }
  }
}

}  // namespace

Names name_addresses(const std::string& module, const std::string& build_id, const std::set<std::uint64_t>& addresses) {
  elf_version(EV_CURRENT);
  const int file = open(module.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  Names names;
  if (const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file, ELF_C_READ_MMAP, nullptr), elf_end);
      elf && has_build_id(elf.get(), build_id)) {
    name_by_symbols(elf.get(), SHT_DYNSYM, addresses, names);
    // Of a library, what it exports is enough, and the rest can be hundreds of megabytes.
    if (classify(Frame{.kind = Frame::Kind::kNative, .function = "any", .module = module}).is_users) {
      name_by_symbols(elf.get(), SHT_SYMTAB, addresses, names);
      name_by_debug_information(elf.get(), names);
    }
  }
  close(file);
  return names;
}

}  // namespace hotwarp::capture
