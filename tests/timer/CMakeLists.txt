# A user's project, which tests/running/test_timer.py builds against the installed package.
cmake_minimum_required(VERSION 3.22)
project(timer_user LANGUAGES CXX)
find_package(hotwarp 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)

add_library(stage SHARED stage.cc)
set_target_properties(stage PROPERTIES CXX_VISIBILITY_PRESET hidden)  # So it has a copy of the timer to itself.
target_compile_definitions(stage PRIVATE HOTWARP_NO_NVTX)
target_link_libraries(stage PRIVATE hotwarp::timer)

add_library(cuda SHARED ../fakes/timer_driver.cc)
set_target_properties(cuda PROPERTIES SOVERSION 1)

add_executable(program program.cc)
target_link_libraries(program PRIVATE hotwarp::timer stage cuda)
