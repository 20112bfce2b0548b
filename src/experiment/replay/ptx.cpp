#include "experiment/replay/ptx.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/cubin/elf.hpp"

namespace hotwarp::experiment {

namespace {

// Linked code has a section for each file. Lines end in NUL, and have no indentation.
std::string text_with(const std::string& entry, std::string_view cubin) {
  const import::cubin::ElfFile elf = import::cubin::open_elf(cubin);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    const std::string_view name = import::cubin::section_name(elf.get(), section);
    if (!name.starts_with(".nv_debug_ptx_txt")) continue;
    std::string text(import::cubin::section_bytes(elf.get(), name));
    std::ranges::replace(text, '\0', '\n');
    if (contains(text, entry)) return text;
  }
  return "";
}

}  // namespace

Ptx::Ptx(std::string_view cubin, const std::string& symbol) {
  const std::string entry = strf(".entry {}(", symbol), all = text_with(entry, cubin);
  const std::size_t bounds = all.find(')', all.find(entry)), body = all.find("\n{", bounds);
  if (body == std::string::npos) return;
  const std::size_t end = std::min(all.find(".entry ", body), all.size());
  before_ = all.substr(0, bounds + 1), bounds_ = all.substr(bounds + 1, body - bounds - 1);
  body_ = all.substr(body, end - body), after_ = all.substr(end);
}

bool Ptx::follows_block_size() const {
  static const Pattern kCopy(R"(^(?:mov|cvt)\S*\s+(%\w+), (%[\w.]+);)"),
      kProduct(R"(^m(?:ad|ul)\S*\s+%\w+, (%\w+), (%\w+))");
  std::set<std::string_view> indices{"%ctaid.x"}, sizes{"%ntid.x"};
  for (const std::string_view line : split(body_, '\n')) {
    if (const auto copy = kCopy.search(line)) {
      for (auto* holders : {&indices, &sizes}) {
        if (holders->contains((*copy)[2])) holders->insert((*copy)[1]);
      }
    } else if (const auto product = kProduct.search(line)) {
      const std::string_view a = (*product)[1], b = (*product)[2];
      if ((indices.contains(a) && sizes.contains(b)) || (indices.contains(b) && sizes.contains(a))) return true;
    }
  }
  return false;
}

std::string Ptx::with_launch_bounds(std::uint32_t threads, std::uint32_t blocks) const {
  static const Pattern kOwnBounds(R"((?m)^\.(maxntid|minnctapersm|maxnreg)\b.*$)");
  return strf("{}{}\n.maxntid {}, 1, 1\n.minnctapersm {}{}{}", before_, kOwnBounds.replace_all(bounds_, ""), threads,
              blocks, body_, after_);
}

std::string Ptx::with_approximations() const {
  static const Pattern kDivision(R"(\bdiv\.rn((?:\.ftz)?\.f32))"), kOther(R"(\b(sqrt|rcp)\.rn((?:\.ftz)?\.f32))");
  return kOther.replace_all(kDivision.replace_all(text(), R"(div.full\1)"), R"(\1.approx\2)");
}

}  // namespace hotwarp::experiment
