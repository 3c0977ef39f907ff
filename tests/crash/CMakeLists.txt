# The pytest suite preloads this as it does opencl_faults.
add_library(disk_faults MODULE disk_faults.cpp)
set_target_properties(disk_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(disk_faults PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(disk_faults PRIVATE -fno-sanitize=all)
target_link_libraries(disk_faults PRIVATE ${CMAKE_DL_LIBS})
