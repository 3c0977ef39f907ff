pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
set(sources
    batch_target.cpp cache_targets.cpp constraint_targets.cpp pack_target.cpp parts.cpp
    reply_target.cpp request_targets.cpp settings_targets.cpp targets.cpp text_targets.cpp
    weights_targets.cpp)
set(libraries coild_daemon test_fixtures test_oracle PkgConfig::xxhash)

# The replay joins the daemon's tests, so that a unity build parses their headers once.
target_sources(daemon_tests PRIVATE corpus_test.cpp ${sources})
target_link_libraries(daemon_tests PRIVATE ${libraries})
set_target_properties(daemon_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

if(COILD_SANITIZERS MATCHES fuzzer)
    add_executable(fuzzer libfuzzer.cpp ${sources})
    target_compile_definitions(fuzzer PRIVATE COILD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_compile_options(fuzzer PRIVATE -fno-sanitize=fuzzer-no-link) # Only coild's coverage counts.
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzzer PRIVATE ${libraries})
endif()
