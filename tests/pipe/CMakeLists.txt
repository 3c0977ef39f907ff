coild_find_sources(support support/*.cpp)
add_library(pipe_test_support STATIC ${support})
target_link_libraries(pipe_test_support PUBLIC coild_pipe test_fixtures ${CMAKE_DL_LIBS})
target_compile_options(pipe_test_support PRIVATE -O0)

coild_find_sources(sources *.cpp)
list(FILTER sources EXCLUDE REGEX "^(support|same_bits|scheduler|state)/")
coild_tests(pipe SOURCES ${sources} LIBRARIES pipe_test_support)

# These are a program of their own so that they can run on the release build.
coild_find_sources(sources same_bits/*.cpp)
coild_tests(same_bits SOURCES ${sources} LIBRARIES pipe_test_support)

# These need no device.
coild_find_sources(sources scheduler/*.cpp state/*.cpp)
coild_tests(scheduler SOURCES ${sources} LIBRARIES coild_pipe)
