# A subfolder may use only those before it. scripts/lint checks this.
set(folder_order abi lib formats cpu gpu ops sampling program)

# A program is these files joined in this order; each may use what comes before it.
file(GLOB formats CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} formats/*.cl)
list(REMOVE_ITEM formats formats/panels.cl)
set(first abi/pages.h abi/steps.h lib/vector.cl lib/elementary.cl lib/x86.cl lib/team.cl
          lib/bytes.cl lib/kv.cl lib/ranges.cl lib/row_map.cl lib/adapters.cl ${formats}
          formats/panels.cl)
set(last ops/gather.cl ops/embed.cl ops/norm.cl ops/quantize.cl ops/matmul.cl ops/elementwise.cl
         ops/rotate.cl ops/store_kv.cl ops/merge_ranges.cl ops/route.cl ops/experts.cl ops/pool.cl
         ops/recurrence.cl ops/shrink.cl ops/audit.cl
         sampling/random.cl sampling/adjust.cl sampling/automaton.cl sampling/sample.cl
         sampling/softmax.cl sampling/mask.cl sampling/draft_model.cl sampling/select.cl
         sampling/draft.cl
         program/entry.cl program/limits.cl)
set(cpu ${first} cpu/tiles.cl cpu/dot.cl cpu/amx.cl cpu/chunk.cl cpu/float_product.cl
        cpu/integer_product.cl cpu/byte_product.cl cpu/amx_product.cl cpu/matmul.cl
        cpu/range.cl cpu/float_range.cl cpu/integer_range.cl cpu/attention.cl ${last}
        program/wait.cl program/run_steps.cl)
set(gpu ${first} gpu/matmul.cl gpu/attention.cl ${last})

set(source ${CMAKE_CURRENT_BINARY_DIR}/source.cpp)
add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} "-DCPU_FILES=${cpu}" "-DGPU_FILES=${gpu}"
            -P program/embed_source.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS program/embed_source.cmake ${cpu} ${gpu}
    VERBATIM)
coild_library(kernels ${source})
target_compile_options(coild_kernels PRIVATE -Wno-overlength-strings)
