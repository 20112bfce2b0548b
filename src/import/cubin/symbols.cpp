#include "import/cubin/symbols.hpp"

#include <algorithm>

#include "import/cubin/elf.hpp"

namespace hotwarp::import::cubin {
namespace {

struct Symbol {
  std::string name;
  GElf_Sym entry;
};

std::vector<Symbol> read_symbols(Elf* elf) {
  Elf_Scn* table = find_section(elf, ".symtab");
  GElf_Shdr header;
  if (gelf_getshdr(table, &header) == nullptr) return {};
  std::vector<Symbol> symbols;
  Elf_Data* data = elf_getdata(table, nullptr);
  for (GElf_Sym entry; gelf_getsym(data, static_cast<int>(symbols.size()), &entry) != nullptr;) {
    const char* name = elf_strptr(elf, header.sh_link, entry.st_name);
    symbols.push_back({name == nullptr ? "" : name, entry});
  }
  return symbols;
}

// Their numbers in the table of symbols. Before Hopper, a function has relocations of both kinds.
std::vector<std::size_t> symbols_used_by(Elf* elf, const std::string& function) {
  std::vector<std::size_t> numbers;
  GElf_Rel plain;
  GElf_Rela with_addend;
  Elf_Data* data = elf_getdata(find_section(elf, ".rel.text." + function), nullptr);
  for (int i = 0; gelf_getrel(data, i, &plain) != nullptr; ++i) numbers.push_back(GELF_R_SYM(plain.r_info));
  data = elf_getdata(find_section(elf, ".rela.text." + function), nullptr);
  for (int i = 0; gelf_getrela(data, i, &with_addend) != nullptr; ++i)
    numbers.push_back(GELF_R_SYM(with_addend.r_info));
  return numbers;
}

}  // namespace

std::vector<Variable> read_variables(std::string_view cubin) {
  constexpr int kCudaObject = 13;  // As code that is not yet linked marks a variable.
  const ElfFile elf = open_elf(cubin);
  std::vector<Variable> variables;
  for (const auto& [name, entry] : read_symbols(elf.get())) {
    if (const int type = GELF_ST_TYPE(entry.st_info); type != STT_OBJECT && type != kCudaObject) continue;
    const std::string_view section = section_name(elf.get(), elf_getscn(elf.get(), entry.st_shndx));
    const std::string_view values = section.empty() ? "" : section_bytes(elf.get(), section);
    variables.push_back({name, entry.st_size, entry.st_shndx != SHN_UNDEF, section.starts_with(".nv.constant"),
                         std::string(values.substr(std::min(entry.st_value, values.size()), entry.st_size))});
  }
  return variables;
}

std::vector<std::string> functions_reached(std::string_view cubin, const std::string& symbol) {
  const ElfFile elf = open_elf(cubin);
  const std::vector<Symbol> symbols = read_symbols(elf.get());
  std::vector<std::string> reached{symbol};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const std::size_t number : symbols_used_by(elf.get(), reached[next])) {
      if (number < symbols.size() && GELF_ST_TYPE(symbols[number].entry.st_info) == STT_FUNC &&
          std::ranges::count(reached, symbols[number].name) == 0)
        reached.push_back(symbols[number].name);
    }
  }
  return reached;
}

}  // namespace hotwarp::import::cubin
