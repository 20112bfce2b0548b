// The .ncu-rep container: a magic number, a header, then blocks of length-prefixed messages until the file ends.
#include <array>
#include <cstring>
#include <deque>

#include "base/error.hpp"
#include "base/format.hpp"
#include "import/limits.hpp"
#include "import/ncu/result.hpp"
#include "import/ncu/session.hpp"
#include "import/readers.hpp"

namespace hotwarp::import {
namespace ncu {
namespace {

constexpr std::string_view kMagic{"NVR\0", 4};
constexpr std::uint64_t kNewestKnownVersion = 7;
constexpr const char* kRemedy = "Copy it again in binary mode, or capture it again and let ncu finish.";

enum BlockField { kSourceCount = 1, kSession = 3, kStringTable = 4, kPayloadSize = 5 };
constexpr std::array<std::pair<std::uint32_t, ResultKind>, 4> kResultCounts{
    {{2, ResultKind::kKernel}, {7, ResultKind::kRange}, {8, ResultKind::kCommandList}, {9, ResultKind::kGraph}}};

struct CutShort {};
struct Malformed {};

class ReportReader {
 public:
  explicit ReportReader(ByteSource& source) : source_(source) {}

  Profile read() && {
    std::string damage;  // Continues "the report ...".
    try {
      read_blocks();
    } catch (const CutShort&) {
      damage = strf("is cut short at byte {}", format_count(source_.position()));
    } catch (const Malformed&) {
      damage = damaged_here();
    } catch (const protozero::exception&) {
      damage = damaged_here();
    }
    const std::size_t lost = decode_the_rest();
    if (damage.empty() && lost > 0) damage = strf("holds {} that cannot be read", format_plural(lost, "launch"));
    if (profile_.launches.empty()) {
      if (!damage.empty())
        throw Error(strf("this Nsight Compute report {}, and has no complete launch", damage), kRemedy);
      throw Error(
          "this Nsight Compute report holds no launches",
          "Check that the program launched a kernel, and that ncu's filters (-k, -s, --nvtx-include) match one.");
    }
    if (!damage.empty()) {
      profile_.notices.push_back(
          {NoticeKind::kCutShort, strf("The report {}. It has {}, and its totals may be too low. {}", damage,
                                       format_plural(profile_.launches.size(), "complete launch"), kRemedy)});
    }
    profile_.inputs.push_back({.formats = {{"ncu-report", Tool::kNsightCompute}}});
    return std::move(profile_);
  }

 private:
  std::string damaged_here() const { return strf("is damaged before byte {}", format_count(source_.position())); }

  std::string_view take(std::size_t count) {
    const std::string_view bytes = source_.take(count);
    if (bytes.size() < count) throw CutShort();
    return bytes;
  }

  Message next_message(std::uint64_t room = kLargestMessageBytes) {
    std::uint32_t size = 0;
    std::memcpy(&size, take(sizeof size).data(), sizeof size);
    if (size > std::min(room, kLargestMessageBytes)) throw Malformed();
    return Message(take(size));
  }

  void read_blocks() {
    take(kMagic.size());
    if (const auto version = next_message().integer(1); version > kNewestKnownVersion) {
      profile_.notices.push_back(
          {NoticeKind::kNewerFormat,
           strf("The report has format version {}, and hotwarp knows versions up to {}. If figures look "
                "wrong, export it with `ncu --import FILE --csv --page raw`.",
                *version, kNewestKnownVersion)});
    }
    while (!source_.peek(1).empty()) read_block();
    if (source_.was_cut_short()) throw CutShort();
  }

  void read_block() {
    const std::string header_bytes(next_message().bytes());
    const Message header(header_bytes);
    if (header_bytes.empty()) throw Malformed();  // A run of zeros, as a crash leaves behind.
    if (!header.text(kSession).empty()) read_session(header.child(kSession), profile_.environment);
    const std::vector<Message> names = header.child(kStringTable).children(1);
    for (const Message name : names) decoder_.add_metric_name(name.bytes());

    const std::uint64_t end = source_.position() + static_cast<std::uint32_t>(header.integer(kPayloadSize).value_or(0));
    const auto next_payload = [&] {
      const Message message = next_message(end - source_.position());
      if (source_.position() > end || message.bytes().empty()) throw Malformed();
      return message;
    };
    const std::uint64_t modules = header.integer(kSourceCount).value_or(0);
    for (std::uint64_t i = 0; i < modules; ++i) decoder_.add_module(next_payload());
    if (modules > 0 || !names.empty()) decode_waiting();
    for (const auto& [field, kind] : kResultCounts) {
      for (std::uint64_t left = header.integer(field).value_or(0); left > 0; --left) add_result(kind, next_payload());
    }
    if (const std::uint64_t rest = end - source_.position(); source_.skip(rest) < rest) throw CutShort();
  }

  void add_result(ResultKind kind, Message result) {
    if (waiting_.empty() && decoder_.knows_all_of(kind, result)) return keep(decoder_.decode(kind, result));
    waiting_.emplace_back(kind, result.bytes());
  }

  void decode_waiting() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const auto& [kind, bytes] = waiting_.front();
      if (!decoder_.knows_all_of(kind, Message(bytes))) return;
      keep(decoder_.decode(kind, Message(bytes)));
    }
  }

  // Returns how many launches were lost.
  std::size_t decode_the_rest() {
    const std::size_t expected = profile_.launches.size() + waiting_.size();
    for (const auto& [kind, bytes] : waiting_) {
      try {
        if (ProfiledLaunch launch = decoder_.decode(kind, Message(bytes)); !launch.metrics.empty())
          keep(std::move(launch));
      } catch (const protozero::exception&) {
        continue;
      }
    }
    return expected - profile_.launches.size();
  }

  void keep(ProfiledLaunch launch) {
    read_device(launch, profile_.environment);
    profile_.launches.push_back(std::move(launch));
  }

  ByteSource& source_;
  ResultDecoder decoder_;
  std::deque<std::pair<ResultKind, std::string>> waiting_;
  Profile profile_;
};

}  // namespace
}  // namespace ncu

bool is_ncu_report(std::string_view head) { return head.starts_with(ncu::kMagic); }

Profile read_ncu_report(ByteSource& source) { return ncu::ReportReader(source).read(); }

}  // namespace hotwarp::import
