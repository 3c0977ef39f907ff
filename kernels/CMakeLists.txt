# A program is these files joined in this order; each may use what comes before it.
set(first pages.h steps.h lib/vector.cl lib/team.cl lib/weights.cl lib/kv.cl lib/random.cl
          lib/adjust.cl lib/automaton.cl lib/sample.cl)
set(last gather.cl embed.cl norm.cl quantize.cl matmul.cl rotate.cl store_kv.cl pool.cl softmax.cl
         mask.cl select.cl guess.cl audit.cl entry.cl limits.cl)
set(cpu ${first} cpu/tiles.cl cpu/dot.cl cpu/matmul.cl cpu/attention.cl ${last} cpu/run_steps.cl)
set(gpu ${first} gpu/matmul.cl gpu/attention.cl ${last})

set(source ${CMAKE_CURRENT_BINARY_DIR}/source.cpp)
add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} "-DCPU_FILES=${cpu}" "-DGPU_FILES=${gpu}"
            -P embed_source.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS embed_source.cmake ${cpu} ${gpu}
    VERBATIM)
coild_library(kernels ${source})
target_compile_options(coild_kernels PRIVATE -Wno-overlength-strings)
