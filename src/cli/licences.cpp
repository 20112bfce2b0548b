#include "cli/licences.hpp"

#include "base/embedded_file.hpp"

HOTWARP_EMBED_FILE(hotwarp_licences_bytes, HOTWARP_LICENCES_FILE);

std::string_view hotwarp::cli::library_licences() { return {hotwarp_licences_bytes, hotwarp_licences_bytes_end}; }
