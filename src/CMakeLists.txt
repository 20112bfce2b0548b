# hotwarp_core is all of src/ but `main`. docs/architecture.md gives the order of its folders.
#
# A compiler spends most of its time on the standard library, again in every file. So a folder is compiled as one file,
# at the price that file-local names must differ within it. A release build goes further: the folders of a unit share
# one file, which their namespaces allow, and the standard headers are precompiled.
add_library(hotwarp_headers INTERFACE)
target_include_directories(hotwarp_headers INTERFACE . ../include ..)
target_compile_definitions(hotwarp_headers INTERFACE HOTWARP_VERSION="${PROJECT_VERSION}")
target_link_libraries(hotwarp_headers INTERFACE hotwarp_dependencies)

add_library(hotwarp_core INTERFACE)
target_link_libraries(hotwarp_core INTERFACE hotwarp_headers)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(REMOVE_ITEM sources cli/main.cpp)
if(HOTWARP_SANITIZE)
  list(REMOVE_ITEM sources base/allocation.cpp)  # AddressSanitizer brings its own operator new.
endif()
set_source_files_properties(base/allocation.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It must not be inlined.
# In a large file GCC stops inlining before it comes to these files' inner loops, which are then a fifth slower.
set_source_files_properties(import/pytorch/json_stream.cpp import/pytorch/event.cpp measure/time_set.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC takes the files of a unit for headers. And it is a twentieth quicker if it collects no garbage below 1 GB.
  add_compile_options(-Wno-subobject-linkage --param=ggc-min-heapsize=524288)
  # From GCC 13, -O2 implies these on x86, and without them the -Og units could not share its precompiled headers.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-munroll-only-small-loops has_small_unrolling)
  if(has_small_unrolling)
    add_compile_options(-munroll-only-small-loops -mvzeroupper)
  endif()
endif()

if(CMAKE_BUILD_TYPE STREQUAL Release OR HOTWARP_SANITIZE)
  set(is_built_at_once ON)
  add_library(hotwarp_standard_headers OBJECT ../cmake/standard_headers.cpp)
  target_link_libraries(hotwarp_standard_headers PRIVATE hotwarp_headers)
  target_precompile_headers(hotwarp_standard_headers PRIVATE <algorithm> <array> <cmath> <deque> <filesystem> <fstream>
                            <functional> <map> <memory> <numeric> <optional> <set> <span> <string> <unordered_map>
                            <variant> <vector> <fmt/core.h>)
endif()

# add_unit(NAME OPTIMISATION PART...), where a part is a folder or a file without its extension. It takes them off
# `sources`. A unit is an object library, since nothing refers to a rule but the list that it adds itself to.
function(add_unit name optimisation)
  list(JOIN ARGN "|" parts)
  set(files ${sources})
  list(FILTER files INCLUDE REGEX "^(${parts})(/[^/]+)?\\.cpp$")
  list(REMOVE_ITEM sources ${files})
  set(sources ${sources} PARENT_SCOPE)

  set(unit hotwarp_${name})
  add_library(${unit} OBJECT ${files})
  target_link_libraries(${unit} PRIVATE hotwarp_headers)
  target_compile_options(${unit} PRIVATE $<$<CONFIG:Release>:${optimisation}>)
  if(optimisation STREQUAL -Og)  # GCC then cannot see that an empty optional is never read.
    target_compile_options(${unit} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endif()
  set_target_properties(${unit} PROPERTIES UNITY_BUILD ${HOTWARP_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH group)
    if(is_built_at_once)
      set(group ${name})
    endif()
    string(MAKE_C_IDENTIFIER "${group}" group)
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  if(is_built_at_once AND HOTWARP_UNITY)  # One by one, each file shows that it includes what it needs.
    target_precompile_headers(${unit} REUSE_FROM hotwarp_standard_headers)
  endif()
  set_property(DIRECTORY APPEND PROPERTY objects${optimisation} $<TARGET_OBJECTS:${unit}>)
endfunction()

# Only what handles every event of a trace or cell of a table is worth -O2, which takes half as long again to
# compile. File-local names must differ among the folders of one namespace in a unit.
add_unit(capture -Og nvidia pipeline capture capture/tracer capture/timeline experiment/run cli cli/commands)
add_unit(report  -Og result compare compare/pairing store report report/document report/analysis report/comparison
                     report/exports diagnose/choosing)
add_unit(cells   -O2 import/text/launches/ncu_launch import/text/parsing/numbers import/text/parsing/table)
add_unit(pages   -Og report/pages import/text import/text/parsing import/text/launches)
add_unit(html    -Og report/html import/timers diagnose/kernel/rules)
add_unit(tables  -Og base/system/console base/system/files base/system/process base/system/progress base/format
                     base/json_tree model/kernels/kernel_class model/kernels/kernel_name model/kernels/metric_catalog
                     model/notice model/runs/profile model/provenance
                     import/access_file import/formats import/load import/systems_file measure/ranks
                     measure/tables measure/views/metric_column measure/views/metric_table
                     measure/views/without_timeline
                     report/charts diagnose/kernel diagnose/kernel/study experiment/try)
add_unit(replay  -Og experiment/player experiment/replay)
add_unit(judge   -O2 compare/results experiment)
add_unit(measure -O2 base base/system model model/kernels model/runs import measure measure/loops measure/sites
                     measure/views)
add_unit(ncu     -O2 import/ncu import/cubin)
add_unit(nsys    -O2 import/nsys diagnose/program)
add_unit(pytorch -O2 import/pytorch diagnose/program/rules)

# Any other folder is a unit of its own.
while(sources)
  list(GET sources 0 source)
  cmake_path(GET source PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER "src/${folder}" name)
  add_unit(${name} -O2 ${folder})
endwhile()

# The linker keeps the first copy of a template, so the optimised objects go first.
get_directory_property(optimised objects-O2)
get_directory_property(others objects-Og)
target_sources(hotwarp_core INTERFACE ${optimised} ${others})

add_subdirectory(report/html)

# The probe and the launcher's shim are embedded as source, for the user's own nvcc, and the hook for their Python.
# So are the skill, and the schema from which the tables of an export are made.
file(GLOB embedded "${PROJECT_SOURCE_DIR}/inject/accesses/*.*" "${PROJECT_SOURCE_DIR}/inject/switches/*.py"
     "${PROJECT_SOURCE_DIR}/inject/replay/*.cu" "${PROJECT_SOURCE_DIR}/schemas/analysis-*"
     "${PROJECT_SOURCE_DIR}/skills/*/SKILL.md")
set_source_files_properties(capture/probe_sources.cpp experiment/hook.cpp experiment/replay/compiler.cpp cli/commands/skill.cpp
                            report/exports/database.cpp PROPERTIES
                            COMPILE_DEFINITIONS "HOTWARP_PROJECT_FOLDER=\"${PROJECT_SOURCE_DIR}\""
                            OBJECT_DEPENDS "${embedded}")
