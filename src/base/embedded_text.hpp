#pragma once

// Declares `symbol` as the text of a file of the project, which src/CMakeLists.txt must list as a dependency.
#define HOTWARP_EMBED_TEXT(symbol, file)                                                                           \
  asm(".pushsection .rodata\n" #symbol ": .incbin \"" HOTWARP_PROJECT_FOLDER "/" file "\"\n.byte 0\n.popsection"); \
  extern "C" const char symbol[]  // NOLINT(bugprone-macro-parentheses)
