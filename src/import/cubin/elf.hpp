// A cubin is an ELF file.
#pragma once

#include <gelf.h>

#include <memory>
#include <string_view>

namespace hotwarp::import::cubin {

using ElfFile = std::unique_ptr<Elf, decltype(&elf_end)>;

// Null if it is none.
ElfFile open_elf(std::string_view bytes);
Elf_Scn* find_section(Elf* elf, std::string_view name);

}  // namespace hotwarp::import::cubin
