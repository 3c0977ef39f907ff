// Runs many steps in one launch. Between launches a CPU driver puts its threads to sleep and wakes
// them, which takes longer than many a step does for one row. Here they meet at a counter.
//
// Workers claim a step's items one by one and go on when all are done. A worker only ever waits for
// items that a running worker has claimed, so any number of workers, in any order, finish the job,
// and one that has waited long can simply leave and give its core back.
#if FUSE

#define SPIN_LIMIT 100000

#ifdef __x86_64__
#define RELAX() __builtin_ia32_pause()
#else
#define RELAX()
#endif

#define ANY_BUFFER(i) (global void*)(buffers[step->buffers[i]] + step->offsets[i])
#define RUN_ITEM(name, operands)                            \
    case kernel_##name:                                     \
        name##_item(work, OPERANDS_##operands(ANY_BUFFER)); \
        break;

// `counters` starts as zeros.
kernel __attribute__((reqd_work_group_size(1, 1, 1))) void run_steps(
    BUFFERS, global const struct StepEntry* steps, uint first, uint count,
    volatile global atomic_uint* counters) {
    global char* buffers[max_buffers] = {b0, b1, b2,  b3,  b4,  b5,  b6,  b7,
                                         b8, b9, b10, b11, b12, b13, b14, b15};
    for (uint s = first; s < first + count; s++) {
        global const struct StepEntry* step = steps + s;
        volatile global atomic_uint* claimed = counters + s * counter_words;
        volatile global atomic_uint* done = claimed + counter_words / 2;
        const uint size = domain_size(step->shape, ANY_BUFFER(0));
        const uint items = item_count(step->shape, size);

        uint mine = 0;
        while (atomic_load_explicit(claimed, memory_order_relaxed, memory_scope_device) < items) {
            const uint item = atomic_fetch_add_explicit(claimed, 1, memory_order_relaxed, memory_scope_device);
            if (item >= items) break;
            const Work work = work_of(step->shape, size, item, 0);
            switch (step->shape.kernel_id) { COILD_KERNELS(RUN_ITEM) }
            mine++;
        }
        if (mine != 0) atomic_fetch_add_explicit(done, mine, memory_order_release, memory_scope_device);
        for (uint spins = 0; atomic_load_explicit(done, memory_order_acquire, memory_scope_device) < items; spins++) {
            if (spins == SPIN_LIMIT) return;
            RELAX();
        }
    }
}

#endif
