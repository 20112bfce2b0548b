// Tells the files that hotwarp wrote from the user's, so that only the former are ever replaced.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::store {

constexpr std::int32_t kDatabaseId = 0x686F7477;  // "hotw", where SQLite keeps an application's id.

enum class OwnFile { kReport, kChart, kExport, kSummary, kBenchmark, kOutcome };

// By how a file begins, once decompressed. The files of a report folder are known by its list: report_files.hpp.
std::optional<OwnFile> own_kind_of_head(std::string_view head);
std::optional<OwnFile> own_kind(const std::string& path);

// Throws Error if `path` is one of the inputs, by whatever name. "-" is standard input.
void check_is_no_input(const std::string& path, const std::vector<std::string>& inputs);

// Throws Error unless writing to `path` would lose nothing but an earlier file of that kind.
void check_replaceable(const std::string& path, OwnFile kind, const std::vector<std::string>& inputs = {});

// Takes all rights from the group and from others, where the file system keeps any. A link is left alone.
void make_private(const std::string& path);

// Throws Error unless files can be made in the folder, or in its nearest parent if it is yet to be made.
void check_writable_folder(const std::string& folder);

}  // namespace hotwarp::store
