add_library(test_oracle STATIC automaton.cpp formats.cpp graph.cpp sampling.cpp)
target_include_directories(test_oracle PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_oracle PUBLIC coild_model)
target_compile_options(test_oracle PRIVATE -ffp-contract=off)  # Some of its sums are exact.
