# A measuring tool for scripts/bench rather than a test.
add_executable(coild_divergence divergence.cpp)
target_link_libraries(coild_divergence PRIVATE coild_pipe)
