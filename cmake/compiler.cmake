# Enables C++, and defines `need`, with which a missing compiler or library ends the build with the command to run.
function(need found what)
  if(NOT ${found})
    file(STRINGS "${PROJECT_SOURCE_DIR}/cmake/packages.txt" packages)
    list(JOIN packages " " packages)
    message(FATAL_ERROR "hotwarp cannot be built without ${what}. On Debian or Ubuntu, run this and try again:\n"
                        " sudo apt-get update && sudo apt-get install -y ${packages}")
  endif()
endfunction()

find_program(any_compiler NAMES c++ g++ clang++ NO_CACHE)
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  need(any_compiler "a C++20 compiler")
endif()
enable_language(CXX)
