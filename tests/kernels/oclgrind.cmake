# Runs PROGRAM's tests with the tag TAG on Oclgrind's simulated device. Oclgrind reports on standard
# error and leaves the exit status alone, so any text there is a failure.
set(checks --check-api --data-races)
if(TAG STREQUAL unwritten)
    # This check stops at LLVM's `freeze`, which the optimiser emits, and without the optimiser
    # Oclgrind does not know an intrinsic that inlining leaves behind.
    list(APPEND checks --uninitialized --build-options "-cl-opt-disable -Dalways_inline=noinline")
endif()
execute_process(
    COMMAND ${OCLGRIND} ${checks} --max-wgsize 32 --max-errors 10 ${PROGRAM} [${TAG}]
    ERROR_VARIABLE report
    RESULT_VARIABLE status)
if(NOT report STREQUAL "")
    message("${report}")
    message(FATAL_ERROR "Oclgrind has something to report.")
endif()
if(NOT status EQUAL 0)
    message(FATAL_ERROR "The tests ended with: ${status}")
endif()
