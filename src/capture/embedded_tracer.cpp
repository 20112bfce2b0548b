#include "capture/embedded_tracer.hpp"

#ifdef HOTWARP_TRACER_FILE
asm(".pushsection .rodata\n"
    "hotwarp_tracer_begin: .incbin \"" HOTWARP_TRACER_FILE
    "\"\n"
    "hotwarp_tracer_end:\n"
    ".popsection");
extern "C" const char hotwarp_tracer_begin[], hotwarp_tracer_end[];

std::string_view hotwarp::capture::embedded_tracer() { return {hotwarp_tracer_begin, hotwarp_tracer_end}; }
#else
std::string_view hotwarp::capture::embedded_tracer() { return {}; }
#endif
