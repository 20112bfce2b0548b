#include "model/kernels/sass.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace hotwarp::inline model {
namespace {

// By the lowest nine bits; the next three only say where the operands are.
constexpr auto kOpcodeNames = std::to_array<std::pair<unsigned, std::string_view>>(
    {{0x002, "MOV"},       {0x005, "CS2R"},     {0x006, "VOTE"},     {0x007, "SEL"},       {0x008, "FSEL"},
     {0x009, "FMNMX"},     {0x00B, "FSETP"},    {0x00C, "ISETP"},    {0x010, "IADD3"},     {0x011, "LEA"},
     {0x012, "LOP3"},      {0x013, "IABS"},     {0x016, "PRMT"},     {0x017, "IMNMX"},     {0x019, "SHF"},
     {0x01C, "PLOP3"},     {0x020, "FMUL"},     {0x021, "FADD"},     {0x023, "FFMA"},      {0x024, "IMAD"},
     {0x025, "IMAD.WIDE"}, {0x026, "IDP"},      {0x027, "IMAD.HI"},  {0x028, "DMUL"},      {0x029, "DADD"},
     {0x02A, "DSETP"},     {0x02B, "DFMA"},     {0x030, "HADD2"},    {0x031, "HFMA2"},     {0x032, "HMUL2"},
     {0x035, "HFMA2"},     {0x036, "VIADD"},    {0x037, "IMMA"},     {0x03B, "LDSM"},      {0x03C, "HMMA"},
     {0x03E, "F2FP"},      {0x03F, "DMMA"},     {0x040, "HMNMX2"},   {0x044, "STSM"},      {0x045, "I2FP"},
     {0x046, "VIADDMNMX"}, {0x048, "VIMNMX"},   {0x082, "UMOV"},     {0x08C, "UISETP"},    {0x090, "UIADD3"},
     {0x091, "ULEA"},      {0x092, "ULOP3"},    {0x099, "USHF"},     {0x0A5, "UIMAD"},     {0x0B9, "ULDC"},
     {0x0CA, "R2UR"},      {0x100, "FLO"},      {0x101, "BREV"},     {0x102, "FCHK"},      {0x104, "F2F.F16"},
     {0x105, "F2I.S32"},   {0x106, "I2F.S32"},  {0x107, "FRND"},     {0x109, "POPC"},      {0x110, "F2F.F64"},
     {0x111, "F2I.F64"},   {0x112, "I2F.F64"},  {0x118, "NOP"},      {0x119, "S2R"},       {0x11A, "DEPBAR"},
     {0x11D, "BAR"},       {0x141, "BSYNC"},    {0x143, "CALL.ABS"}, {0x144, "CALL"},      {0x145, "BSSY"},
     {0x147, "BRA"},       {0x14D, "EXIT"},     {0x150, "RET"},      {0x160, "TEX"},       {0x166, "TLD"},
     {0x180, "LD"},        {0x181, "LDG"},      {0x182, "LDC"},      {0x183, "LDL"},       {0x184, "LDS"},
     {0x185, "ST"},        {0x186, "STG"},      {0x187, "STL"},      {0x188, "STS"},       {0x189, "SHFL"},
     {0x18A, "ATOM"},      {0x18B, "ATOM.CAS"}, {0x18C, "ATOMS"},    {0x18D, "ATOMS.CAS"}, {0x18E, "RED"},
     {0x192, "MEMBAR"},    {0x199, "SULD"},     {0x19D, "SUST"},     {0x1A1, "MATCH"},     {0x1A2, "ATOM"},
     {0x1A3, "ATOMG"},     {0x1A6, "RED"},      {0x1A8, "ATOMG"},    {0x1A9, "ATOMG.CAS"}, {0x1AC, "LDCU"},
     {0x1AE, "LDGSTS"},    {0x1B4, "UTMALDG"},  {0x1B5, "UTMASTG"},  {0x1BA, "UBLKCP"},    {0x1C2, "R2UR"},
     {0x1C3, "S2UR"},      {0x1C4, "REDUX"},    {0x1F0, "HGMMA"}});

constexpr std::array<std::string_view, 10> kSpecialFunctions{"MUFU.COS",  "MUFU.SIN", "MUFU.EX2",    "MUFU.LG2",
                                                             "MUFU.RCP",  "MUFU.RSQ", "MUFU.RCP64H", "MUFU.RSQ64H",
                                                             "MUFU.SQRT", "MUFU.TANH"};

}  // namespace

std::string_view Sass::opcode() const {
  constexpr unsigned kSpecialFunction = 0x108, kRoundsUp = 2;
  const unsigned code = low & 0x1FFU;
  if (code == kSpecialFunction) return kSpecialFunctions[std::min<std::size_t>(high >> 10U & 15U, 9)];
  const auto* found = std::ranges::lower_bound(kOpcodeNames, code, {}, &std::pair<unsigned, std::string_view>::first);
  if (found == kOpcodeNames.end() || found->first != code) return {};
  if (found->second == "HFMA2" && address_register() == kZero) return "MOV";  // Zero times zero, plus a constant.
  // An integer division starts by rounding its divisor up to a float.
  return found->second.starts_with("I2F.") && (high >> 14U & 3U) == kRoundsUp ? "I2F.RP" : found->second;
}

std::optional<std::int64_t> Sass::jump_bytes(int architecture) const {
  if (opcode() != "BRA") return std::nullopt;
  const std::int64_t words = static_cast<std::int64_t>(low) >> 34U;
  return 4 * (architecture < 90 ? words : 256 * words + static_cast<std::int64_t>(low >> 16U & 0xFFU));
}

Sass Sass::without_user_offset() const {
  constexpr std::uint64_t kVariables = 3, kAddresses = 4, kOffset = std::uint64_t{0x1FFFF} << 37U;
  const std::uint64_t bank = low >> 54U;
  return {bank == kVariables || bank == kAddresses ? low & ~kOffset : low, high};
}

Sass::Operands Sass::operands() const {
  constexpr unsigned kFirstUniform = 0x080, kFirstConversion = 0x100, kLastConversion = 0x113, kBothInRegisters = 1;
  const auto predicate = [](std::uint64_t bits) { return kZero + 1 + static_cast<unsigned>(bits & 7U); };
  const unsigned code = low & 0x1FFU, result = low >> 16U & 0xFFU, a = address_register(), c = high & 0xFFU;
  const bool has_b = (low >> 9U & 7U) == kBothInRegisters;
  const unsigned b = has_b ? low >> 32U & 0xFFU : kZero, guard = predicate(low >> 12U), choice = predicate(high >> 23U);
  const std::string_view name = opcode();
  const auto is = [&](std::initializer_list<std::string_view> names) { return starts_with_any(name, names); };
  if (is({"FSETP", "ISETP", "DSETP"})) return {{a, b, choice, guard, kZero}, predicate(high >> 17U)};
  if (is({"LDGSTS", "LDCU", "PLOP3", "FCHK"})) return {};
  if (is({"LD", "SHFL", "ATOM"})) return {{a, kZero, kZero, kZero, kZero}, result};
  if (is({"ST"})) return {{static_cast<unsigned>(low >> 32U & 0xFFU), kZero, kZero, kZero, kZero}};
  if (is({"BRA"})) return {{guard, choice, kZero, kZero, kZero}};
  if (is({"S2R", "CS2R", "VOTE"})) return {.written = result};
  const unsigned count = is({"IMAD.WIDE", "DADD", "DMUL", "DFMA"}) ? 2 : 1;
  if (is({"MOV", "IABS", "I2FP"}) || (code >= kFirstConversion && code <= kLastConversion))
    return {{b, guard, kZero, kZero, kZero}, result};
  if (is({"DADD"})) return {{a, has_b ? c : kZero, guard, kZero, kZero}, result, count};
  const bool has_c = is({"IADD3", "LEA", "LOP3", "PRMT", "SHF", "IMAD", "FFMA", "DFMA", "HFMA2"});
  if (code >= kFirstUniform || name.empty()) return {};
  return {{a, b, has_c ? c : kZero, is({"SEL", "FSEL"}) ? choice : kZero, guard}, result, count};
}

unsigned Sass::scoreboard_set() const { return low == 0 ? 0 : 1U << (high >> 46U & 7U) & 0x3FU; }

}  // namespace hotwarp::inline model
