#include "capture/tracer/embedded_tracer.hpp"

#include "base/embedded_file.hpp"

#ifdef HOTWARP_TRACER_FILE
HOTWARP_EMBED_FILE(hotwarp_tracer_bytes, HOTWARP_TRACER_FILE);

std::string_view hotwarp::capture::embedded_tracer() { return {hotwarp_tracer_bytes, hotwarp_tracer_bytes_end}; }
#else
std::string_view hotwarp::capture::embedded_tracer() { return {}; }
#endif
