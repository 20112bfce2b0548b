#include "import/cubin/code.hpp"

#include <cstring>

#include "base/text.hpp"
#include "import/cubin/elf.hpp"

namespace hotwarp::import::cubin {

bool MachineCode::is_linked() const { return contains(options, "nvlink") && contains(options, " -c "); }

MachineCode read_machine_code(std::string_view cubin) {
  constexpr int kVolta = 70, kFirstAbiOfCuda13 = 8;
  constexpr std::string_view kText = ".text.", kParameters = ".nv.constant0.";
  const ElfFile elf = open_elf(cubin);
  GElf_Ehdr file;
  if (gelf_getehdr(elf.get(), &file) == nullptr) return {};
  const unsigned shift = file.e_ident[EI_ABIVERSION] >= kFirstAbiOfCuda13 ? 8 : 0;
  // Optimised code has no table of where its variables are.
  MachineCode code{static_cast<int>(file.e_flags >> shift & 0xFFU),
                   find_section(elf.get(), ".nv_debug_info_reg_sass") != nullptr};
  if (code.architecture < kVolta) return {};
  code.options = valid_utf8(section_bytes(elf.get(), ".note.nv.tkinfo"));
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    const std::string_view name = section_name(elf.get(), section);
    if (name.starts_with(kParameters)) code.kernels.emplace_back(name.substr(kParameters.size()));
    if (!name.starts_with(kText) || gelf_getshdr(section, &header) == nullptr || header.sh_offset > cubin.size())
      continue;
    const std::string_view bytes = cubin.substr(header.sh_offset, header.sh_size);
    std::vector<Sass>& function = code.functions[std::string(name.substr(kText.size()))];
    function.resize(bytes.size() / Sass::kBytes);
    if (!function.empty()) std::memcpy(function.data(), bytes.data(), function.size() * Sass::kBytes);
  }
  return code;
}

}  // namespace hotwarp::import::cubin
