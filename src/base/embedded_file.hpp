#pragma once

// Declares `symbol` and `symbol_end` around the bytes of a file, after which comes a zero. The build must list the file
// as a dependency.
#define HOTWARP_EMBED_FILE(symbol, path)                                                                 \
  asm(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n" #symbol "_end: .byte 0\n.popsection"); \
  extern "C" const char symbol[], symbol##_end[]  // NOLINT(bugprone-macro-parentheses)

// For a file of the project.
#define HOTWARP_EMBED_TEXT(symbol, file) HOTWARP_EMBED_FILE(symbol, HOTWARP_PROJECT_FOLDER "/" file)
