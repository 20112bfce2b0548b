# Enables C++, and defines `need`, with which a missing compiler or library ends the build with the command to run.
function(need found what)
  if(NOT ${found})
    file(STRINGS "${PROJECT_SOURCE_DIR}/cmake/packages.txt" packages)
    list(JOIN packages " " packages)
    message(FATAL_ERROR "hotwarp cannot be built without ${what}. On Debian or Ubuntu, run this and try again:\n"
                        " sudo apt-get update && sudo apt-get install -y ${packages}")
  endif()
endfunction()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)  # So that the next try looks again.
endif()
need(CMAKE_CXX_COMPILER "a C++20 compiler")
enable_language(CXX)
