#include "capture/probe_sources.hpp"

#include "base/files.hpp"

#define HOTWARP_EMBED_TEXT(symbol, file)                                                                          \
  asm(".pushsection .rodata\n" #symbol ": .incbin \"" HOTWARP_PROBE_SOURCES "/" file "\"\n.byte 0\n.popsection"); \
  extern "C" const char symbol[]  // NOLINT(bugprone-macro-parentheses)

HOTWARP_EMBED_TEXT(hotwarp_probe_text, "probe.cpp");
HOTWARP_EMBED_TEXT(hotwarp_patch_text, "patch.cu");
HOTWARP_EMBED_TEXT(hotwarp_recording_text, "recording.hpp");

void hotwarp::capture::write_probe_sources(const std::string& folder) {
  write_file_atomically(folder + "/probe.cpp", hotwarp_probe_text);
  write_file_atomically(folder + "/patch.cu", hotwarp_patch_text);
  write_file_atomically(folder + "/recording.hpp", hotwarp_recording_text);
}
