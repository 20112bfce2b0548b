#include "inject/tracer/stacks/unwinding.hpp"

#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

// By DWARF's numbers.
#if defined(__aarch64__)
constexpr std::uint64_t kStackRegister = 31, kFrameRegister = 29, kReturnRegister = 30, kRedZoneBytes = 0;
Registers registers_of(const mcontext_t& at) { return {at.pc, at.sp, at.regs[29], at.regs[30]}; }
#else
constexpr std::uint64_t kStackRegister = 7, kFrameRegister = 6, kReturnRegister = 16, kRedZoneBytes = 128;
Registers registers_of(const mcontext_t& at) {
  const auto value = [&](int name) { return static_cast<std::uintptr_t>(at.gregs[name]); };
  return {value(REG_RIP), value(REG_RSP), value(REG_RBP), 0};
}
#endif

struct Cursor {
  const char *at, *end;

  template <class Value>
  Value take() {
    return field<Value>(std::exchange(at, at + sizeof(Value)), 0);
  }
  std::int64_t number(bool is_signed = false) {
    std::uint64_t value = 0;
    unsigned shift = 0, byte = 0x80;
    for (; (byte & 0x80U) != 0 && shift < 63; shift += 7)
      value |= std::uint64_t{(byte = take<std::uint8_t>()) & 0x7FU} << shift;
    return static_cast<std::int64_t>(is_signed && (byte & 0x40U) != 0 ? value | ~std::uint64_t{0} << shift : value);
  }
  Cursor block() {
    const std::int64_t size = number();
    return {std::exchange(at, at + size), at};
  }
};

// An address as a register and an offset. kFrameTop stands for DWARF's canonical frame address.
struct Place {
  static constexpr std::int64_t kFrameTop = -1, kUnknown = -2;
  std::int64_t base = kUnknown, offset = 0;
  bool is_indirect = false;
};

// Where the caller's registers are. One with no place is unchanged.
struct Rules {
  Place top;
  std::optional<Place> frame, link;
};

// Compilers use one form of expression, for frames that they realign: a register plus an offset, perhaps dereferenced.
Place place_of(Cursor expression) {
  constexpr int kFirstRegisterOperation = 0x70, kDereference = 0x06;
  Place place{expression.take<std::uint8_t>() - kFirstRegisterOperation, expression.number(true)};
  place.is_indirect = expression.at < expression.end && *expression.at == kDereference;
  return place.base >= 0 && expression.at + (place.is_indirect ? 1 : 0) == expression.end ? place : Place{};
}

// Runs the instructions of section 6.4.2 of the DWARF standard, as far as the wanted byte of the function.
class RuleReader {
 public:
  RuleReader(std::int64_t code_unit, std::int64_t data_unit, std::int64_t wanted)
      : code_unit_(code_unit), data_unit_(data_unit), bytes_left_(wanted) {}

  Rules read(Cursor common, Cursor own) {
    while (common.at < common.end) follow(common);
    initial_ = rules_;
    while (own.at < own.end && bytes_left_ >= 0) follow(own);
    return rules_;
  }

 private:
  void set(std::int64_t name, std::optional<Place> place) {
    if (name == kFrameRegister) rules_.frame = place;
    if (name == kReturnRegister) rules_.link = place;
  }
  void save(std::int64_t name, std::int64_t units) { set(name, Place{Place::kFrameTop, units * data_unit_}); }
  void restore(std::int64_t name) { set(name, name == kFrameRegister ? initial_.frame : initial_.link); }
  void advance(std::int64_t units) { bytes_left_ -= units * code_unit_; }

  void follow(Cursor& in) {
    enum Code {
      kAdvance1 = 2,
      kAdvance2,
      kAdvance4,
      kOffset,
      kRestore,
      kUndefined,
      kSameValue,
      kRegister,
      kRemember,
      kRecall,
      kTop,
      kTopRegister,
      kTopOffset,
      kTopExpression,
      kExpression,
      kSignedOffset,
      kSignedReturn = 0x2D,
      kArgumentsSize
    };
    const unsigned code = in.take<std::uint8_t>(), operand = code & 0x3FU;
    if (code >= 0xC0) return restore(operand);
    if (code >= 0x80) return save(operand, in.number());
    if (code >= 0x40) return advance(operand);
    const bool names_register = (code >= kOffset && code <= kRegister) || code == kExpression || code == kSignedOffset;
    const std::int64_t name = names_register ? in.number() : 0;
    // clang-format off
    switch (code) {
      case 0: case kSignedReturn: return;
      case kAdvance1: return advance(in.take<std::uint8_t>());
      case kAdvance2: return advance(in.take<std::uint16_t>());
      case kAdvance4: return advance(in.take<std::uint32_t>());
      case kOffset: case kSignedOffset: return save(name, in.number(code == kSignedOffset));
      case kRestore: return restore(name);
      case kUndefined: return set(name, Place{});
      case kSameValue: return set(name, std::nullopt);
      case kRegister: return in.number(), set(name, Place{});
      case kExpression: return set(name, place_of(in.block()));
      case kRemember: return void(remembered_ = rules_);
      case kRecall: return void(rules_ = remembered_);
      case kTop: return void(rules_.top = {in.number(), in.number()});
      case kTopRegister: return void(rules_.top.base = in.number());
      case kTopOffset: return void(rules_.top.offset = in.number());
      case kTopExpression: return void(rules_.top = place_of(in.block()));
      case kArgumentsSize: return void(in.number());
      default: rules_ = {}, in.at = in.end;
    }
    // clang-format on
  }

  std::int64_t code_unit_, data_unit_, bytes_left_;
  Rules rules_, initial_, remembered_;
};

Cursor record_at(const char* start) { return {start + 4, start + 4 + field<std::uint32_t>(start, 0)}; }

// `index` is a module's `.eh_frame_hdr`. Only the encodings that linkers use on 64-bit Linux are read.
Rules rules_in(const char* index, std::uintptr_t pc) {
  constexpr std::uint32_t kUsualIndex = 0x3B031B01;
  constexpr char kRelativeWord = 0x1B;
  struct Entry {
    std::int32_t function, record;
  };
  if (field<std::uint32_t>(index, 0) != kUsualIndex) return {};
  const std::span entries(reinterpret_cast<const Entry*>(index + 12), field<std::uint32_t>(index, 8));
  const auto wanted = static_cast<std::int64_t>(pc - reinterpret_cast<std::uintptr_t>(index));
  auto entry = std::ranges::upper_bound(entries, wanted, {}, [](Entry one) { return std::int64_t{one.function}; });
  if (entry-- == entries.begin()) return {};

  Cursor own = record_at(index + entry->record);
  Cursor common = record_at(own.at - field<std::uint32_t>(own.at, 0));
  const char* features = common.at + 5;
  common.at = features + std::strlen(features) + 1;
  const std::int64_t code_unit = common.number(), data_unit = common.number(true);
  common.number();  // The return address's register.
  if (*features != 'z' || common.block().end[-1] != kRelativeWord) return {};
  own.at += 8;
  if (wanted - entry->function >= own.take<std::int32_t>()) return {};
  own.block();
  return RuleReader(code_unit, data_unit, wanted - entry->function).read(common, own);
}

// They are read under the loader's lock, so that the module cannot be unloaded meanwhile. Generated code has none.
Rules rules_at(std::uintptr_t pc) {
  std::pair<std::uintptr_t, Rules> search{pc, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) noexcept {
        auto& [address, rules] = *static_cast<std::pair<std::uintptr_t, Rules>*>(data);
        const std::span parts(module->dlpi_phdr, module->dlpi_phnum);
        const auto holds = [&, offset = address - module->dlpi_addr](const ElfW(Phdr) & part) {
          return part.p_type == PT_LOAD && offset - part.p_vaddr < part.p_memsz;
        };
        if (std::ranges::none_of(parts, holds)) return 0;
        if (const auto index = std::ranges::find(parts, PT_GNU_EH_FRAME, &ElfW(Phdr)::p_type); index != parts.end())
          rules = rules_in(reinterpret_cast<const char*>(module->dlpi_addr + index->p_vaddr), address);
        return 1;
      },
      &search);
  return search.second;
}

Registers caller_of(const Registers& now, const StackCopy& stack) {
  constexpr std::uintptr_t kAddressBits = (std::uintptr_t{1} << 48U) - 1;  // Arm signs return addresses above these.
  const Rules rules = rules_at(now.pc - 1);
  const auto address_of = [&](const Place& place, std::uintptr_t top) -> std::uintptr_t {
    const std::uintptr_t base = place.base == Place::kFrameTop ? top
                                : place.base == kStackRegister ? now.stack
                                : place.base == kFrameRegister ? now.frame
                                                               : 0;
    return base == 0 ? 0 : place.is_indirect ? stack.word_at(base + place.offset) : base + place.offset;
  };
  const std::uintptr_t top = address_of(rules.top, 0);
  if (top < now.stack) return {};
  return {(rules.link ? stack.word_at(address_of(*rules.link, top)) : now.link) & kAddressBits, top,
          rules.frame ? stack.word_at(address_of(*rules.frame, top)) : now.frame, 0};
}

}  // namespace

// The kernel copies, since it stops at the end of the stack where we would fault.
void StackCopy::take(const ucontext_t& context) {
  registers_ = registers_of(context.uc_mcontext);
  const iovec here{bytes_.data(), bytes_.size()};
  const iovec there{reinterpret_cast<void*>(registers_.stack - kRedZoneBytes), bytes_.size()};
  size_ = std::max<ssize_t>(process_vm_readv(getpid(), &here, 1, &there, 1, 0), 0);
}

std::uintptr_t StackCopy::word_at(std::uintptr_t address) const {
  const std::uintptr_t offset = address - (registers_.stack - kRedZoneBytes);
  return offset < size_ && size_ - offset >= sizeof address ? field<std::uintptr_t>(bytes_.data(), offset) : 0;
}

std::vector<std::uintptr_t> StackCopy::return_addresses() const {
  constexpr std::size_t kMostFrames = 64;
  std::vector<std::uintptr_t> addresses;
  Registers now = registers_;
  for (++now.pc; now.pc != 0 && addresses.size() < kMostFrames; now = caller_of(now, *this))
    addresses.push_back(now.pc);
  return addresses;
}

}  // namespace hotwarp::trace
