#include "store/manifest.hpp"

#include <array>
#include <filesystem>

#include "base/system/files.hpp"
#include "store/own_files.hpp"
#include "store/records.hpp"

namespace hotwarp::store {

static std::string_view to_string(ManifestFile::Role role) {
  return std::array{"timeline", "counters", "accesses", "sanitizer", "timers", "benchmark",
                    "trials",   "outputs",  "replay",   "log",       "report"}
      .at(static_cast<std::size_t>(role));
}

// A role that a later version adds is for a reader that we lack, so it reads as a report and the file is left alone.
template <>
struct Stored<ManifestFile::Role> : StoredEnum<ManifestFile::Role::kReport> {};

void visit_fields(Is<WallTimes> auto& it, auto field) {
  field("plain_ns", it.plain_ns)("traced_ns", it.traced_ns)("tracing_ns_per_call", it.tracing_ns_per_call);
}

void visit_fields(Is<ManifestFile> auto& it, auto field) {
  field("path", it.path)("role", it.role)("rank", it.rank)("repeat", it.repeat);
}

void visit_fields(Is<Manifest> auto& it, auto field) {
  field("command", it.command)("files", it.files)("environment", it.environment)("wall", it.wall).notices(it.notices);
  field("recording", it.recording);
}

namespace {

constexpr std::string_view kSchema = "hotwarp.result/1";
constexpr const char* kRemedy = "Restore the manifest, or name the folder's files one by one.";

bool stays_inside(const std::filesystem::path& path) {
  const std::filesystem::path plain = path.lexically_normal();
  return !plain.empty() && plain.is_relative() && *plain.begin() != ".." && plain != ".";
}

}  // namespace

std::optional<Manifest> read_manifest(const std::string& folder) {
  const std::string path = std::filesystem::path(folder) / kManifestName;
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return std::nullopt;
  auto manifest = read_versioned<Manifest>(path, kSchema, "a result folder's manifest", kRemedy);
  for (const ManifestFile& file : manifest.files) {
    if (!stays_inside(file.path)) throw Error(strf("{} lists '{}', outside its folder", path, file.path), kRemedy);
  }
  return manifest;
}

void write_manifest(const std::string& folder, const Manifest& manifest) {
  JsonWriter json;
  json.value([&] {
    visit_fields(manifest, FieldWriter{json.field("schema", kSchema).field("hotwarp", HOTWARP_VERSION), true});
  });
  const std::filesystem::path place = folder;
  write_file_atomically(place / kManifestName, json.finish());
  make_private(place / kManifestName);
  for (const ManifestFile& file : manifest.files) make_private(place / file.path);
}

}  // namespace hotwarp::store
