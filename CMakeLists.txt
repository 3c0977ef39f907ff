cmake_minimum_required(VERSION 3.25)
project(coild VERSION 0.1.0 DESCRIPTION "A pipelined GPT inference daemon on OpenCL" LANGUAGES CXX)

option(COILD_TESTS "Build the tests, which need more packages" OFF)
option(COILD_WERROR "Turn on compiler warnings in the source, as errors" OFF)
option(COILD_QUICK_BUILD "Optimise less where the host does little work" OFF)
set(COILD_SANITIZERS "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")
set(COILD_UNITY_MODE BATCH CACHE STRING "How a unity build joins sources; GROUP is by subfolder")

# Without a preset, the build is optimised too, and compiles each library as one unit.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set(CMAKE_UNITY_BUILD ON)
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
    set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME coild)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(COILD_SANITIZERS)
    add_compile_options(-fsanitize=${COILD_SANITIZERS} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${COILD_SANITIZERS})
endif()

# What a quick build gives to the code that does little for each token. GCC also saves time if it
# collects its own garbage less often, for which it takes up to 2 GB.
if(COILD_QUICK_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(light_optimization -O1 -fno-inline-functions-called-once -fno-ipa-modref -fno-tree-pta)
    add_compile_options(--param=ggc-min-heapsize=1000000)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)

# Sets `result` to the sources under the current folder. Those of one subfolder form a unity group.
function(coild_find_sources result)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH subfolder)
        string(MAKE_C_IDENTIFIER "in_${subfolder}" group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
    set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Sets up a target of the current top-level folder. Its users see that folder alone, through a link
# in the build tree, so an #include against the direction of the imports does not compile.
function(coild_configure target folder)
    # The same objects go into the program and into the shared library.
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE ${COILD_UNITY_MODE}
        POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    set(root ${PROJECT_BINARY_DIR}/include/${folder})
    file(MAKE_DIRECTORY ${root})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>)
    # Looking for warnings takes time that only a developer needs to spend.
    if(COILD_WERROR)
        target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                               -Wno-sign-conversion -Wno-missing-field-initializers -Werror)
    endif()
endfunction()

# Declares the library of the current top-level folder.
function(coild_library folder)
    add_library(coild_${folder} STATIC ${ARGN})
    coild_configure(coild_${folder} ${folder})
endfunction()

add_subdirectory(kernels)
add_subdirectory(model)
add_subdirectory(pipe)
add_subdirectory(daemon)
if(NOT COILD_SANITIZERS)
    add_subdirectory(library)
endif()
add_subdirectory(config)

if(COILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
