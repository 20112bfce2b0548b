// Finds NVIDIA's programs, which installers often leave off PATH.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hotwarp::nvidia {

// NCU_PATH, PATH, then the usual install folders, newest first.
std::optional<std::string> find_ncu();
// NSYS_PATH, PATH, the usual install folders, then the copy inside Nsight Compute.
std::optional<std::string> find_nsys();
// The program that turns a raw .qdstrm into a report, from the same installation as `nsys`.
std::optional<std::string> find_qdstrm_importer(const std::string& nsys);
// PATH, then the toolkits.
std::optional<std::string> find_sanitizer();
std::optional<std::string> find_nvcc();
std::optional<std::string> find_nvdisasm();

// What it takes to patch kernels: nvcc, and the folders of the Compute Sanitizer API from the same toolkit or pip.
struct PatchingKit {
  std::string nvcc, headers, libraries;
};
std::optional<PatchingKit> find_patching_kit();

// Every copy of CUPTI: pip's, then those of the toolkits, then the system's.
std::vector<std::string> find_cupti_libraries();

// The dotted number after "Version" in what `program --version` prints, or nothing.
std::string tool_version(const std::string& program);

}  // namespace hotwarp::nvidia
