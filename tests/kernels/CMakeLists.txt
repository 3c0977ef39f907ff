coild_find_sources(sources *.cpp)
coild_tests(kernels SOURCES ${sources} LIBRARIES coild_pipe test_fixtures test_oracle)

# It takes the longest, so it starts first.
set_tests_properties(kernels PROPERTIES COST 100)

find_program(OCLGRIND oclgrind REQUIRED)
foreach(tag races unwritten planted)
    add_test(NAME oclgrind_${tag}
             COMMAND ${CMAKE_COMMAND} -DOCLGRIND=${OCLGRIND} -DTAG=${tag}
                     -DPROGRAM=$<TARGET_FILE:kernels_tests>
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.cmake)
endforeach()
set_tests_properties(oclgrind_planted PROPERTIES
                     PASS_REGULAR_EXPRESSION "Invalid read.*Oclgrind has something to report")
