#include "nvidia/disassembler.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::nvidia {

std::map<std::uint32_t, std::string> disassemble(int architecture, std::span<const Sass> code) try {
  constexpr int kFirstWithOwnInstructions = 90;  // The suffix adds them, as for Hopper's warpgroup products.
  const std::optional<std::string> nvdisasm = find_nvdisasm();
  if (!nvdisasm || code.empty()) return {};
  const TemporaryFolder folder;
  const std::string file = folder.path() + "/code";
  write_file_atomically(file, {reinterpret_cast<const char*>(code.data()), code.size_bytes()});
  const std::string target = strf("SM{}{}", architecture, architecture >= kFirstWithOwnInstructions ? "a" : "");
  const ProcessResult result = run_process({.command = {*nvdisasm, "--binary", target, file}, .timeout_s = 20});
  // From Blackwell on, hints for the scheduler follow the operands.
  static const Pattern kLine(R"(^\s*/\*([0-9a-f]{4,8})\*/\s+([^;&?]+))");
  std::map<std::uint32_t, std::string> texts;
  for (const std::string_view line : split(result.output, '\n')) {
    if (const auto found = kLine.search(line))
      texts[std::stoul(std::string((*found)[1]), nullptr, 16)] = trim((*found)[2]);
  }
  return texts;
} catch (const Error&) {
  return {};  // A report is still written where no temporary file can be.
}

}  // namespace hotwarp::nvidia
