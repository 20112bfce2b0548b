// One reader for each format. A reader throws Error without naming the file, and adds one entry to `inputs` that
// gives only its format; load.cpp fills in the path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/byte_source.hpp"
#include "import/options.hpp"
#include "model/runs/profile.hpp"

namespace hotwarp::import {

// How many of a file's first bytes the `is_...` functions are shown.
constexpr std::size_t kHeadBytes = 65536;

bool is_ncu_report(std::string_view head);
Profile read_ncu_report(ByteSource& source);

bool is_sqlite(std::string_view head);
Profile read_nsys_export(const std::string& path, const ImportOptions& options);

// .nsys-rep and .qdrep, which only nsys can read.
bool is_nsys_report(std::string_view head);
Profile read_nsys_report(const std::string& path, const ImportOptions& options);

bool is_hotwarp_trace(std::string_view head);
// `names` are records that hotwarp will append to a trace that is still growing.
Profile read_hotwarp_trace(ByteSource& source, const ImportOptions& options, const std::string& names = {});

bool is_access_file(std::string_view head);
Profile read_access_file(ByteSource& source);

bool is_xla_trace(std::string_view head);
Profile read_xla_trace(ByteSource& source, const ImportOptions& options);

bool is_pytorch_trace(std::string_view head);
Profile read_pytorch_trace(ByteSource& source, const ImportOptions& options);

// timer_frames.json, benchmark.json and the timer header's events.
bool is_benchmark_file(std::string_view head);
Profile read_benchmark_file(ByteSource& source);

// Tables and logs, and whatever no other reader claims. One profile for each run that the text holds, at least one.
std::vector<Profile> read_text(ByteSource& source, const ImportOptions& options);

// The same for the outputs of a notebook's cells.
bool is_notebook(std::string_view head);
std::vector<Profile> read_notebook(ByteSource& source, const ImportOptions& options);

}  // namespace hotwarp::import
