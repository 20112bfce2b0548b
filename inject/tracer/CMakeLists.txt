# The tracer needs the headers of CUDA, and none of its libraries.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(hotwarp_tracer MODULE ${sources})
set(script "${CMAKE_CURRENT_SOURCE_DIR}/pytorch_detail.py")
set(memory_script "${PROJECT_SOURCE_DIR}/inject/switches/hotwarp_memory.py")
set_source_files_properties(pytorch_detail.cpp PROPERTIES OBJECT_DEPENDS "${script};${memory_script}" COMPILE_DEFINITIONS
                            "HOTWARP_DETAIL_SCRIPT=\"${script}\";HOTWARP_MEMORY_SCRIPT=\"${memory_script}\"")
target_include_directories(hotwarp_tracer PRIVATE ../..)
target_include_directories(hotwarp_tracer SYSTEM PRIVATE ${cuda_header_folders})
target_compile_options(hotwarp_tracer PRIVATE -fvisibility=hidden -ffunction-sections -fdata-sections)
# Linking against this machine's libc would stamp its symbol versions on the tracer, and older systems would refuse
# it. So libc's symbols are left for the host to supply, and libstdc++ is linked in.
target_link_options(hotwarp_tracer PRIVATE -nodefaultlibs -s
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections,-z,nodelete,-z,now")
target_link_libraries(hotwarp_tracer PRIVATE -l:libstdc++.a -l:libc_nonshared.a -lgcc -Wl,--no-as-needed
                      -l:libgcc_s.so.1 -l:libdl.so.2 -l:libpthread.so.0)

# The player is a program, and leaves libc to the host in the same way.
file(GLOB sources CONFIGURE_DEPENDS ../replay/*.cpp)
add_executable(hotwarp_player ${sources} cupti/cupti_library.cpp old_glibc.cpp)
target_include_directories(hotwarp_player PRIVATE ../..)
target_include_directories(hotwarp_player SYSTEM PRIVATE ${cuda_header_folders})
target_compile_options(hotwarp_player PRIVATE -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections)
target_link_options(hotwarp_player PRIVATE -pie -nodefaultlibs -s
                    "LINKER:--unresolved-symbols=ignore-all,--export-dynamic,--exclude-libs,ALL,--gc-sections,-z,now")
target_link_libraries(hotwarp_player PRIVATE -l:libstdc++.a -l:libc_nonshared.a -lgcc -Wl,--no-as-needed
                      -l:libgcc_s.so.1 -l:libdl.so.2 -l:libpthread.so.0)

set(library "${CMAKE_CURRENT_BINARY_DIR}/libhotwarp_tracer.so")
set(player "${CMAKE_CURRENT_BINARY_DIR}/hotwarp_player")
add_dependencies(hotwarp_capture hotwarp_tracer)
set_source_files_properties(../../src/capture/tracer/embedded_tracer.cpp TARGET_DIRECTORY hotwarp_capture PROPERTIES
                            COMPILE_DEFINITIONS "HOTWARP_TRACER_FILE=\"${library}\"" OBJECT_DEPENDS "${library}")
add_dependencies(hotwarp_replay hotwarp_player)
set_source_files_properties(../../src/experiment/player/embedded_player.cpp TARGET_DIRECTORY hotwarp_replay PROPERTIES
                            COMPILE_DEFINITIONS "HOTWARP_PLAYER_FILE=\"${player}\"" OBJECT_DEPENDS "${player}")

if(HOTWARP_TESTS)
  add_library(fake_cupti SHARED ../../tests/fakes/cupti.cpp)
  set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY testing)
  target_include_directories(fake_cupti SYSTEM PRIVATE ${cuda_header_folders})
  target_link_libraries(fake_cupti PRIVATE ${CMAKE_DL_LIBS})
  add_library(fake_driver SHARED ../../tests/fakes/replay_driver.cpp)
  set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY testing/driver)
  target_include_directories(fake_driver SYSTEM PRIVATE ${cuda_header_folders})
  target_link_libraries(fake_driver PRIVATE fake_cupti)
  add_dependencies(hotwarp fake_cupti fake_driver)
endif()
