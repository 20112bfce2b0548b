#include "experiment/player/debug_types.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <filesystem>
#include <memory>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::experiment {
namespace {

constexpr int kDeepestType = 12;  // Of structs within structs, as in a template library's wrappers.

std::string_view name_of(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) == 0 ? std::optional(number)
                                                                                     : std::nullopt;
}

struct Peeled {
  Dwarf_Die die = {};
  int tag = 0;  // Zero for void.
  bool is_const = false;
};

// Without its qualifiers and other names. nvcc's stub takes a struct by reference.
Peeled type_of(Dwarf_Die die) {
  Peeled type;
  Dwarf_Attribute attribute;
  for (int depth = 0; depth < 2 * kDeepestType &&
                      dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &die) != nullptr;
       ++depth) {
    const int tag = dwarf_tag(&die);
    type.is_const |= tag == DW_TAG_const_type;
    if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type &&
        tag != DW_TAG_typedef && tag != DW_TAG_reference_type)
      return {die, tag, type.is_const};
  }
  return type;
}

std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> all;
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) all.push_back(die);
  return all;
}

// With its bases.
std::vector<Dwarf_Die> fields_of(const Peeled& type) {
  if (type.tag != DW_TAG_structure_type && type.tag != DW_TAG_class_type) return {};
  std::vector<Dwarf_Die> all = children_of(type.die);
  std::erase_if(all, [](Dwarf_Die one) { return !number_of(one, DW_AT_data_member_location); });
  return all;
}

using Element = std::pair<compare::Buffer::Type, std::uint32_t>;

// A struct of values of one type counts as that type.
Element element_of(const Peeled& type, int depth) {
  using enum compare::Buffer::Type;
  const auto bytes = static_cast<std::uint32_t>(number_of(type.die, DW_AT_byte_size).value_or(0));
  const Element unknown{kUnknown, 4};
  if (type.tag == 0 || depth > kDeepestType) return unknown;
  if (type.tag == DW_TAG_array_type) return element_of(type_of(type.die), depth + 1);
  if (name_of(type.die) == "__half") return {kHalf, 2};
  if (name_of(type.die) == "__nv_bfloat16") return {kBfloat, 2};
  if (type.tag == DW_TAG_base_type && number_of(type.die, DW_AT_encoding) == DW_ATE_float)
    return bytes == 4 ? Element{kFloat, 4} : bytes == 8 ? Element{kDouble, 8} : unknown;
  // Bytes may stand for anything.
  if (type.tag == DW_TAG_base_type) return bytes == 2 || bytes == 4 || bytes == 8 ? Element{kInteger, bytes} : unknown;
  std::optional<Element> common;
  for (const Dwarf_Die& field : fields_of(type)) {
    const Element one = element_of(type_of(field), depth + 1);
    if (common.value_or(one) != one) return unknown;
    common = one;
  }
  return common.value_or(unknown);
}

void add_pointers(const Peeled& type, TypedPointer place, int depth, std::vector<TypedPointer>& found) {
  if (type.tag == DW_TAG_pointer_type) {
    const Peeled target = type_of(type.die);
    std::tie(place.buffer.type, place.buffer.integer_bytes) = element_of(target, 0);
    place.buffer.is_read_only = target.is_const;
    return found.push_back(std::move(place));
  }
  for (const Dwarf_Die& field : depth < kDeepestType ? fields_of(type) : std::vector<Dwarf_Die>()) {
    const std::string name = place.buffer.name + (name_of(field).empty() ? "" : strf(".{}", name_of(field)));
    add_pointers(type_of(field),
                 {place.parameter, place.offset + number_of(field, DW_AT_data_member_location).value_or(0), {name}},
                 depth + 1, found);
  }
}

// nvcc makes a function for the host that takes each kernel's parameters, and names it after the kernel's symbol.
std::optional<Dwarf_Die> find_stub(Dwarf_Die unit, const std::string& symbol) {
  const std::string stub =
      "__device_stub_" + (symbol.starts_with("_Z") ? symbol : strf("_Z{}{}", symbol.size(), symbol));
  for (Dwarf_Die& die : children_of(unit)) {
    const bool is_it = symbol.starts_with("_Z") ? name_of(die) == stub : name_of(die).starts_with(stub);
    if (is_it && dwarf_tag(&die) == DW_TAG_subprogram) return die;
  }
  return std::nullopt;
}

}  // namespace

std::vector<TypedPointer> read_typed_pointers(const std::string& program, const std::string& unit,
                                              const std::string& symbol) {
  const int file = open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin(file, DWARF_C_READ), dwarf_end);
  std::optional<Dwarf_Die> stub;
  Dwarf_Die top;
  for (Dwarf_CU* at = nullptr;
       dwarf && !stub && dwarf_get_units(dwarf.get(), at, &at, nullptr, nullptr, &top, nullptr) == 0;) {
    if (contains(name_of(top), std::filesystem::path(unit).stem().string())) stub = find_stub(top, symbol);
  }
  std::vector<TypedPointer> found;
  std::size_t parameter = 0;
  for (Dwarf_Die& die : stub ? children_of(*stub) : std::vector<Dwarf_Die>()) {
    if (dwarf_tag(&die) == DW_TAG_formal_parameter) add_pointers(type_of(die), {parameter++, 0, {}}, 0, found);
  }
  dwarf.reset();
  close(file);
  return found;
}

}  // namespace hotwarp::experiment
