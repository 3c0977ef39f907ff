# A subfolder may use only those before it. scripts/lint checks this.
set(folder_order abi lib formats cpu gpu ops sampling program)

# A program is these files joined in this order; each may use what comes before it.
file(GLOB formats CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} formats/*.cl)
list(REMOVE_ITEM formats formats/panels.cl)
set(first abi/pages.h abi/steps.h lib/vector.cl lib/division.cl lib/elementary.cl lib/x86.cl
          lib/vendors.cl lib/team.cl lib/moments.cl lib/bytes.cl lib/kv.cl lib/ranges.cl
          lib/row_map.cl lib/adapters.cl ${formats} formats/panels.cl)
set(shared ops/gather.cl ops/embed.cl ops/norm.cl ops/quantize.cl ops/matmul.cl ops/elementwise.cl
           ops/rotate.cl ops/store_kv.cl ops/merge_ranges.cl ops/route.cl ops/pool.cl
           ops/recurrence.cl ops/shrink.cl ops/audit.cl
           sampling/random.cl sampling/adjust.cl sampling/automaton.cl sampling/sample.cl
           sampling/softmax.cl sampling/mask.cl sampling/draft_model.cl sampling/select.cl
           sampling/draft.cl)
set(cpu ${first} cpu/tiles.cl cpu/dot.cl cpu/amx.cl cpu/chunk.cl cpu/float_product.cl
        cpu/integer_product.cl cpu/byte_product.cl cpu/amx_product.cl cpu/matmul.cl
        cpu/range.cl cpu/float_range.cl cpu/integer_range.cl cpu/attention.cl ${shared}
        program/entry.cl program/wait.cl program/run_steps.cl)
set(gpu_first ${first} gpu/columns.cl gpu/levels.cl gpu/matrix_unit.cl)
set(gpu ${gpu_first} gpu/integer_product.cl gpu/matmul.cl gpu/prologue.cl gpu/matvec.cl
        gpu/range.cl gpu/attention.cl ${shared} sampling/spread_softmax.cl program/entry.cl)
set(features ${gpu_first} program/features.cl)
set(limits lib/vector.cl program/limits.cl)

set(source ${CMAKE_CURRENT_BINARY_DIR}/source.cpp)
add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} "-Dcpu=${cpu}" "-Dgpu=${gpu}"
            "-Dfeatures=${features}" "-Dlimits=${limits}" -P program/embed_source.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS program/embed_source.cmake ${cpu} ${gpu} ${features} ${limits}
    VERBATIM)
coild_library(kernels ${source})
target_compile_options(coild_kernels PRIVATE -Wno-overlength-strings)
