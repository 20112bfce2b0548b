#include "experiment/player/embedded_player.hpp"

#include "base/embedded_file.hpp"

#ifdef HOTWARP_PLAYER_FILE
HOTWARP_EMBED_FILE(hotwarp_player_bytes, HOTWARP_PLAYER_FILE);

std::string_view hotwarp::experiment::embedded_player() { return {hotwarp_player_bytes, hotwarp_player_bytes_end}; }
#else
std::string_view hotwarp::experiment::embedded_player() { return {}; }
#endif
