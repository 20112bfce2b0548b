#include "import/cubin/elf.hpp"

namespace hotwarp::import::cubin {

ElfFile open_elf(std::string_view bytes) {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  return {bytes.starts_with(ELFMAG) ? elf_memory(const_cast<char*>(bytes.data()), bytes.size()) : nullptr, elf_end};
}

std::string_view section_name(Elf* elf, Elf_Scn* section) {
  std::size_t names = 0;
  GElf_Shdr header;
  if (elf_getshdrstrndx(elf, &names) != 0 || gelf_getshdr(section, &header) == nullptr) return {};
  const char* name = elf_strptr(elf, names, header.sh_name);
  return name == nullptr ? "" : name;
}

Elf_Scn* find_section(Elf* elf, std::string_view name) {
  if (elf == nullptr) return nullptr;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
    if (section_name(elf, section) == name) return section;
  }
  return nullptr;
}

std::string_view section_bytes(Elf* elf, std::string_view name) {
  const Elf_Data* data = elf_rawdata(find_section(elf, name), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

}  // namespace hotwarp::import::cubin
