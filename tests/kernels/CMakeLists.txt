coild_find_sources(sources *.cpp)
coild_tests(kernels SOURCES ${sources} LIBRARIES coild_pipe test_fixtures test_oracle)

# It takes the longest, so it starts first.
set_tests_properties(kernels PROPERTIES COST 100)

# The program above takes the widest instructions that the CPU has. This holds PoCL to AVX2.
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
if(processor STREQUAL "x86_64")
    add_test(NAME kernels_avx2 COMMAND kernels_tests [instructions])
    set_tests_properties(kernels_avx2 PROPERTIES ENVIRONMENT POCL_KERNELLIB_NAME=avx2)
endif()

find_program(OCLGRIND oclgrind REQUIRED)
foreach(tag races unwritten planted)
    add_test(NAME oclgrind_${tag}
             COMMAND ${CMAKE_COMMAND} -DOCLGRIND=${OCLGRIND} -DTAG=${tag}
                     -DPROGRAM=$<TARGET_FILE:kernels_tests>
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.cmake)
endforeach()
set_tests_properties(oclgrind_planted PROPERTIES
                     PASS_REGULAR_EXPRESSION "Invalid read.*Oclgrind has something to report")
