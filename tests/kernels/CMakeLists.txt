coild_find_sources(sources *.cpp)
# Compiling the kernels takes the longest of all, so it runs in three parts, which start first.
coild_tests(kernels SOURCES ${sources} LIBRARIES coild_pipe test_fixtures test_oracle
            ARGUMENTS --filenames-as-tags "~[#plan_test]~[#experts_test]~[#check_test]~[.]")
add_test(NAME kernels_plans COMMAND kernels_tests --filenames-as-tags "[#plan_test],[#experts_test]")
add_test(NAME kernels_check COMMAND kernels_tests --filenames-as-tags "[#check_test]")
set_tests_properties(kernels kernels_plans kernels_check
                     PROPERTIES COST 100 ENVIRONMENT RC_PARAMS=seed=1)

# The runs above take the widest instructions that the CPU has. This holds PoCL to AVX2.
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
