add_library(thread_block MODULE thread_block.cpp)
add_executable(leak_check leak_check.cpp)
target_compile_definitions(leak_check PRIVATE MODULE="$<TARGET_FILE:thread_block>")
target_link_libraries(leak_check PRIVATE coild_pipe Threads::Threads ${CMAKE_DL_LIBS})

# The release build has it only so that the linters see it.
if(COILD_SANITIZERS MATCHES address)
    add_test(NAME leak_check COMMAND leak_check)
    set_tests_properties(leak_check PROPERTIES
                         PASS_REGULAR_EXPRESSION " 123 byte\\(s\\) leaked in 1 allocation")
endif()
