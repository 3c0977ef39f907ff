// Runs many steps in one launch. Between launches a CPU driver puts its threads to sleep and wakes
// them, which takes longer than many a step does for one row. Here they meet at a counter.
//
// A worker claims the items of its own share of a step in order, which makes its weights long
// streams, then helps with the other shares, and goes on when all are done. It only ever waits for
// items that a running worker has claimed, so any number of workers, in any order, finish the job,
// and one that sleeps or leaves holds nobody up.
#if FUSE

#define ANY_BUFFER(i) (global void*)(buffers[step->buffers[i]] + step->offsets[i])

// A variant stays a function of its own, so that its loops have all the registers.
#define DEFINE_RUNNER(name, kernel_name, operands, matrix_format, other_format, width)            \
    static __attribute__((noinline)) void run_##name(                                             \
        Work work, global const struct StepEntry* step, global char** buffers) {                  \
        RUN_VARIANT(kernel_name##_item, operands, matrix_format, other_format, width, ANY_BUFFER) \
    }
VARIANTS(DEFINE_RUNNER)

#define CALL_RUNNER(name, kernel_name, operands, matrix_format, other_format, width) \
    case variant_##name:                                                             \
        run_##name(work, step, buffers);                                             \
        break;

typedef volatile global atomic_uint* Counter;

INLINE uint peek(Counter counter) {
    return atomic_load_explicit(counter, memory_order_acquire, memory_scope_device);
}

INLINE uint raise(Counter counter, uint amount) {
    return atomic_fetch_add_explicit(counter, amount, memory_order_release, memory_scope_device);
}

INLINE uint share_start(uint items, uint share, uint shares) {
    return (items * share + shares - 1) / shares;
}

INLINE bool is_product(global const struct StepEntry* step) {
    return step->params.kernel_id == kernel_matmul ||
           step->params.kernel_id == kernel_adapted_matmul;
}

// Where a worker's share of the weights starts, in the first matrix product from `step` on. That is
// null if the product is the experts', since it is not yet known which of them will be needed.
INLINE global const char* next_weights(global const struct StepEntry* step,
                                       global const struct StepEntry* end, global char** buffers,
                                       uint share, uint shares) {
    while (step != end && !is_product(step) && step->params.kernel_id != kernel_experts) step++;
    if (step == end || !is_product(step)) return 0;
    return panel_at(step->params.format, ANY_BUFFER(2), step->params.inputs,
                    share_start(step->params.columns, share, shares));
}

INLINE bool makes_a_domain(global const struct StepEntry* step) {
    const uint id = step->params.kernel_id;
    return id == kernel_gather || id == kernel_gather_drafts || id == kernel_sort_pairs;
}

// A chain of steps that have one item each is run by the worker that claims the first, with one
// meeting for all. Every worker must find the same end, so a chain stops at a step that makes a
// domain: the sizes of the steps after it are not known until it has run. A size is written once in
// a cycle, so a worker that lags behind the others still reads what they read.
INLINE global const struct StepEntry* chain_end(global const struct StepEntry* step,
                                                global const struct StepEntry* end,
                                                global char** buffers) {
    for (step++; step != end && !makes_a_domain(step - 1); step++) {
        if (step->params.columns != 1 ||
            domain_size(step->params.domain, ANY_BUFFER(0)) > step->params.group)
            break;
    }
    return step;
}

// Runs `columns` items from `item` on, of each step up to `end`.
INLINE void run_items(global const struct StepEntry* step, global const struct StepEntry* end,
                      global char** buffers, uint item, uint columns) {
    for (; step != end; step++) {
        const uint size = domain_size(step->params.domain, ANY_BUFFER(0));
        if (size == 0) continue;
        Work work = work_of(step->params, ANY_BUFFER(0), size, item, 0);
        work.columns = columns;
        switch (step->params.variant) { VARIANTS(CALL_RUNNER) }
    }
}

// `counters` starts as zeros: `shares` + 1 counters for each step, and as many for each launch.
kernel __attribute__((reqd_work_group_size(1, 1, 1))) void run_steps(
    BUFFER(0), OPERANDS_14(BUFFER), BUFFER(15), global const struct StepEntry* steps, uint first,
    uint count, uint launch, uint shares, Counter counters) {
    global char* buffers[max_buffers] = {b0, b1, b2,  b3,  b4,  b5,  b6,  b7,
                                         b8, b9, b10, b11, b12, b13, b14, b15};
    const uint step_words = (shares + 1) * counter_words;
    counters += (first + launch) * step_words;
    const Counter arrivals = counters + 1, finished = counters;
    if (peek(finished) != 0) return;
    const uint own = raise(arrivals, 1) % shares;

    global const struct StepEntry* end = steps + first + count;
    global const char* ahead = 0;
    uint ahead_bytes = 0;
    for (global const struct StepEntry *step = steps + first, *next; step != end; step = next) {
        counters += step_words;
        const Counter done = counters + shares * counter_words;
        const uint size = domain_size(step->params.domain, ANY_BUFFER(0));
        const uint items = item_count(step->params, size);

        next = items == 1 ? chain_end(step, end, buffers) : step + 1;
        const uint items_at_once = size == 1 && is_product(step) ? STREAMS : 1;
        uint mine = 0;
        for (uint turn = 0, share = own; turn < shares;
             turn++, share = share + 1 < shares ? share + 1 : 0) {
            const Counter claimed = counters + share * counter_words;
            const uint start = share_start(items, share, shares);
            const uint limit = share_start(items, share + 1, shares);
            while (start < limit && start + peek(claimed) < limit) {
                const uint item = start + raise(claimed, items_at_once);
                if (item >= limit) break;
                const uint taken = min(items_at_once, limit - item);
                run_items(step, next, buffers, item, taken);
                mine += taken;
            }
        }
        if (mine != 0) raise(done, mine);

        if (ahead == 0 || is_product(step)) {
            ahead = next_weights(next, end, buffers, own, shares);
            ahead_bytes = ahead != 0 ? WAITING_BYTES : 0;
        }
        const uint rows = domain_size(step->params.row_domain, ANY_BUFFER(0));
        for (uint turns = 0; peek(done) < items;) {
            if (ahead_bytes == 0 && !pass_time(turns++, rows)) return;
            for (uint line = 0; line < 8 && ahead_bytes != 0;
                 line++, ahead += 64, ahead_bytes -= 64)
                PREFETCH(ahead);
        }
    }
    raise(finished, 1);
}

#endif
