coild_find_sources(sources *_test.cpp)
coild_tests(daemon SOURCES ${sources} LIBRARIES coild_daemon test_fixtures)

# The pytest suite looks for this beside the binary and preloads it. Programs that the OpenCL driver
# starts inherit the preload, so it must not need a sanitizer's runtime.
find_package(OpenCL REQUIRED)
add_library(opencl_faults MODULE ../harness/opencl_faults.cpp)
set_target_properties(opencl_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(opencl_faults PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(opencl_faults PRIVATE -fno-sanitize=all)
target_link_options(opencl_faults PRIVATE -fno-sanitize=all)
target_link_libraries(opencl_faults PRIVATE OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})

# The sanitizers have an operator new of their own.
if(NOT COILD_SANITIZERS)
    add_library(allocation_faults MODULE ../harness/allocation_faults.cpp)
    set_target_properties(allocation_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
