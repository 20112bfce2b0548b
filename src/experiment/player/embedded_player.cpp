#include "experiment/player/embedded_player.hpp"

#ifdef HOTWARP_PLAYER_FILE
asm(".pushsection .rodata\n"
    "hotwarp_player_begin: .incbin \"" HOTWARP_PLAYER_FILE
    "\"\n"
    "hotwarp_player_end:\n"
    ".popsection");
extern "C" const char hotwarp_player_begin[], hotwarp_player_end[];

std::string_view hotwarp::experiment::embedded_player() { return {hotwarp_player_begin, hotwarp_player_end}; }
#else
std::string_view hotwarp::experiment::embedded_player() { return {}; }
#endif
