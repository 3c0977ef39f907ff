coild_tests(pack
    SOURCES container_test.cpp no_compiling_test.cpp pack_test.cpp tuning_test.cpp
    LIBRARIES coild_pipe test_fixtures)
