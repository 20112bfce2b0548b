#include "capture/tracer/site_names.hpp"

#include <filesystem>
#include <fstream>

#include "base/secrets.hpp"
#include "base/system/files.hpp"
#include "capture/tracer/symbols.hpp"
#include "import/trace/records.hpp"

namespace hotwarp::capture {
namespace {

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string sized(const std::string& text) { return varint(text.size()) + text; }

std::string record(trace::Tag tag, const std::string& fields) {
  return fields.size() <= trace::kLongestText ? static_cast<char>(tag) + sized(fields) : "";
}

// A trace that was cut short may end within a record.
void append_records(const std::string& trace, const std::string& records) {
  import::ByteSource source = import::ByteSource::open(trace);
  import::for_each_trace_record(source, [](trace::Tag, import::TraceFields&){});
  std::error_code ignored;
  std::filesystem::resize_file(trace, source.position(), ignored);
  std::ofstream(trace, std::ios::app | std::ios::binary) << records;
}

}  // namespace

bool SiteNames::add(const CallSites& sites) {
  const std::size_t size = records_.size();
  const auto add_source = [&](const Frame& frame) {
    std::error_code failure;
    if (classify(frame).is_users && files_.insert(frame.file).second &&
        std::filesystem::file_size(frame.file, failure) < trace::kLongestText && std::ifstream(frame.file))
      records_ += record(trace::Tag::kSource, sized(frame.file) + source_without_secrets(read_file(frame.file)));
  };
  std::map<std::pair<std::string, std::string>, std::set<std::uint64_t>> addresses;  // By module and build id.
  for (const Frame& frame : sites.frames()) {
    if (frame.address != 0 && addresses_.emplace(frame.module, frame.address).second)
      addresses[{frame.module, frame.build_id}].insert(frame.address);
    if (!files_.contains(frame.file)) add_source(frame);
  }
  for (const auto& [module, unnamed] : addresses) {
    for (auto& [address, frames] : name_addresses(locate_(module.first), module.second, unnamed)) {
      for (Frame& frame : frames) {
        frame.module = module.first;
        add_source(frame);
        records_ += record(trace::Tag::kSymbol, sized(frame.module) + varint(address) + sized(frame.function) +
                                                    sized(frame.file) + varint(frame.line));
      }
    }
  }
  return records_.size() > size;
}

void SiteNames::append_to(const std::string& trace) const { append_records(trace, records_); }

void append_text(const std::string& trace, trace::Tag tag, std::string_view text) {
  std::string records;
  for (std::size_t at = 0; at < text.size(); at += trace::kLongestText)
    records += record(tag, std::string(text.substr(at, trace::kLongestText)));
  append_records(trace, records);
}

}  // namespace hotwarp::capture
