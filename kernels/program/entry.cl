// The entry points. The host lists the variants that its plan names in VARIANTS, each as
// X(name, kernel, number of operands, format, second format, head width).
//
// Every step takes its operands as buffers and offsets, since OpenCL 1.2 cannot
// pass a pointer into the middle of a buffer.

#define BUFFER(i) global char* b##i

#define OPERANDS_2(AT) AT(1), AT(2)
#define OPERANDS_3(AT) OPERANDS_2(AT), AT(3)
#define OPERANDS_4(AT) OPERANDS_3(AT), AT(4)
#define OPERANDS_5(AT) OPERANDS_4(AT), AT(5)
#define OPERANDS_6(AT) OPERANDS_5(AT), AT(6)
#define OPERANDS_7(AT) OPERANDS_6(AT), AT(7)
#define OPERANDS_8(AT) OPERANDS_7(AT), AT(8)
#define OPERANDS_9(AT) OPERANDS_8(AT), AT(9)
#define OPERANDS_11(AT) OPERANDS_9(AT), AT(10), AT(11)
#define OPERANDS_14(AT) OPERANDS_11(AT), AT(12), AT(13), AT(14)

#define VARIANT_ID(name, kernel_name, operands, matrix_format, other_format, width) variant_##name,
enum { VARIANTS(VARIANT_ID) };

// How many members a domain has in this cycle.
INLINE uint domain_size(uint domain, global const uint* sizes) {
    return domain == domain_once ? 1 : sizes[domain];
}

INLINE uint item_count(struct StepParams params, uint size) {
    return (size + params.group - 1) / params.group * params.columns;
}

#define HAS_TILES(id) (id == kernel_matmul || id == kernel_adapted_matmul || id == kernel_experts)

// Neighbouring items share a column, and so the keys or the weights that they read. On a CPU, those
// of a product share a group of rows instead, which stays in the cache while a worker reads the
// matrix from end to end.
INLINE Work work_of(struct StepParams params, global uint* sizes, uint size, uint item,
                    local float* shared) {
    const bool by_group = TEAM == 1 && HAS_TILES(params.kernel_id);
    const uint groups = (size + params.group - 1) / params.group;
    const uint first = (by_group ? item / params.columns : item % groups) * params.group;
    const uint column = by_group ? item % params.columns : item / groups;
    return (Work){params, sizes, first, min(params.group, size - first), column, 1, shared};
}

#define RUN_VARIANT(function, operands, matrix_format, other_format, width, AT) \
    work.format = format_##matrix_format;                                       \
    work.second_format = format_##other_format;                                 \
    work.head_width = width;                                                    \
    function(work, OPERANDS_##operands(AT));

#if TEAM == 1
#define DECLARE_SHARED(id, width) local float* shared = 0
#else
#define SHARED_FLOATS(id, width)                                                    \
    (HAS_TILES(id)                                        ? MATMUL_FLOATS           \
     : id >= kernel_matvec && id <= kernel_experts_matvec ? MATVEC_FLOATS           \
     : id == kernel_attention                             ? ATTENTION_FLOATS(width) \
                                                          : TEAM_FLOATS)
#define DECLARE_SHARED(id, width) \
    local float shared[SHARED_FLOATS(id, width)] __attribute__((aligned(64)))
#endif

// step_<name> runs one step, a team to each work item; operand i is in buffer i. The step is an
// argument, which a GPU has at hand without a load. The host launches enough teams for all the rows
// that it granted, and those of finished tasks find nothing to do. Without the last barrier, PoCL
// 3.1 sends every lane down lane 0's branches at the end of a step.
#define OWN_BUFFER(i) (global void*)(b##i + step.offsets[i])
#define DEFINE_STEP(name, kernel_name, operands, matrix_format, other_format, width)              \
    kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) WITH_SUBGROUPS void step_##name(     \
        BUFFER(0), OPERANDS_##operands(BUFFER), const struct StepEntry step) {                    \
        DECLARE_SHARED(kernel_##kernel_name, width);                                              \
        const uint size = domain_size(step.params.domain, OWN_BUFFER(0));                         \
        if (get_group_id(0) >= item_count(step.params, size)) return;                             \
        Work work = work_of(step.params, OWN_BUFFER(0), size, get_group_id(0), shared);           \
        RUN_VARIANT(kernel_name##_item, operands, matrix_format, other_format, width, OWN_BUFFER) \
        team_sync();                                                                              \
    }
// A driver compiles every kernel of a program whose binary is asked for, launched or not.
#if !FUSE
VARIANTS(DEFINE_STEP)
#endif
