// A cubin is an ELF file.
#pragma once

#include <gelf.h>

#include <memory>
#include <string_view>

namespace hotwarp::import::cubin {

using ElfFile = std::unique_ptr<Elf, decltype(&elf_end)>;

// Null if the bytes are not ELF.
ElfFile open_elf(std::string_view bytes);
// Empty if it cannot be read.
std::string_view section_name(Elf* elf, Elf_Scn* section);
Elf_Scn* find_section(Elf* elf, std::string_view name);
// Empty if there is no such section, or it takes no room in the file.
std::string_view section_bytes(Elf* elf, std::string_view name);

}  // namespace hotwarp::import::cubin
