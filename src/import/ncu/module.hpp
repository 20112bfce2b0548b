#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "import/cubin/code.hpp"
#include "import/cubin/line_table.hpp"
#include "import/ncu/wire.hpp"
#include "model/kernels/counters.hpp"

namespace hotwarp::import::ncu {

// One source entry of a report: maps the addresses of a loaded module to code, lines and their text.
class Module {
 public:
  using Line = std::pair<std::uint32_t, std::uint32_t>;  // File and line.

  explicit Module(Message source);

  const cubin::MachineCode& code() const { return code_; }
  std::shared_ptr<const SourceTexts> sources() const { return texts_; }
  // Old reports do not say where functions were loaded, but a kernel's first instruction does.
  void assume_address(std::string_view symbol, std::uint64_t address);

  std::optional<std::uint64_t> address_of(std::string_view symbol) const;
  Sass sass_at(std::uint64_t address) const;
  std::optional<Line> line_at(std::uint64_t address) const;
  SourceLocation locate(Line line) const;

 private:
  cubin::MachineCode code_;
  cubin::LineTable table_;
  std::map<std::uint64_t, std::string> symbols_;  // By address.
  std::shared_ptr<SourceTexts> texts_ = std::make_shared<SourceTexts>();
};

}  // namespace hotwarp::import::ncu
