#include "capture/probe_sources.hpp"

#include "base/embedded_file.hpp"
#include "base/system/files.hpp"

HOTWARP_EMBED_TEXT(hotwarp_probe_text, "inject/accesses/probe.cpp");
HOTWARP_EMBED_TEXT(hotwarp_patch_text, "inject/accesses/patch.cu");
HOTWARP_EMBED_TEXT(hotwarp_recording_text, "inject/accesses/recording.hpp");

void hotwarp::capture::write_probe_sources(const std::string& folder) {
  write_file_atomically(folder + "/probe.cpp", hotwarp_probe_text);
  write_file_atomically(folder + "/patch.cu", hotwarp_patch_text);
  write_file_atomically(folder + "/recording.hpp", hotwarp_recording_text);
}
