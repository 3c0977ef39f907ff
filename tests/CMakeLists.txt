find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(test_main STATIC main.cpp)
target_include_directories(test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC COILD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_main PUBLIC Catch2::Catch2 rapidcheck)

set(COILD_SKIP_TESTS "" CACHE STRING "Test programs to neither build nor run, such as pipe;model")

# Declares the Catch2 program <name>_tests and registers it with CTest.
function(coild_tests name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ARGUMENTS")
    add_executable(${name}_tests ${arg_SOURCES})
    target_link_libraries(${name}_tests PRIVATE test_main ${arg_LIBRARIES})
    target_precompile_headers(${name}_tests PRIVATE
        <filesystem> <fstream> <map> <random> <nlohmann/json.hpp> [["tests/catch.h"]])
    add_test(NAME ${name} COMMAND ${name}_tests ${arg_ARGUMENTS})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
    if(name IN_LIST COILD_SKIP_TESTS)
        set_target_properties(${name}_tests PROPERTIES EXCLUDE_FROM_ALL ON)
        set_tests_properties(${name} PROPERTIES DISABLED ON)
    endif()
endfunction()

add_subdirectory(fixtures)
add_subdirectory(oracle)
add_subdirectory(model)
add_subdirectory(pipe)
add_subdirectory(daemon)
add_subdirectory(crash)
add_subdirectory(fuzz)
add_subdirectory(sanitizers)

# Optimising these takes longer than it saves.
foreach(target test_main model_tests pipe_tests same_bits_tests daemon_tests)
    target_compile_options(${target} PRIVATE -O0)
endforeach()

# The sanitizers do not look into kernels, and cannot share a process with Oclgrind, which does.
if(NOT COILD_SANITIZERS)
    add_subdirectory(kernels)
    add_subdirectory(quality)
    add_subdirectory(vendors)
endif()
