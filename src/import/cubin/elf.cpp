#include "import/cubin/elf.hpp"

namespace hotwarp::import::cubin {

ElfFile open_elf(std::string_view bytes) {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  return {bytes.starts_with(ELFMAG) ? elf_memory(const_cast<char*>(bytes.data()), bytes.size()) : nullptr, elf_end};
}

Elf_Scn* find_section(Elf* elf, std::string_view name) {
  std::size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) return nullptr;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    const char* own = gelf_getshdr(section, &header) == nullptr ? nullptr : elf_strptr(elf, names, header.sh_name);
    if (own != nullptr && own == name) return section;
  }
  return nullptr;
}

}  // namespace hotwarp::import::cubin
