// A LoRA adapter adds B * (A * x) to a product. `shrink` makes A * x, and the product adds B times
// that to its sums. Each row has an adapter of its own, or none, and reads no other's values.

// What a product needs for that. Without a table, the compiler drops every trace of it.
typedef struct {
    global const char* table;
    global const struct Row* rows;
    global const float* shrunk;
} Adapters;

#define NO_ADAPTERS ((Adapters){0, 0, 0})

INLINE global const char* adapter_data(global const char* table, uint offset) {
    return table + (size_t)offset * adapter_unit_bytes;
}

INLINE struct AdapterEntry adapter_entry(global const char* table, uint adapter) {
    return ((global const struct AdapterEntry*)table)[adapter];
}

INLINE struct AdapterPanel adapter_panel(Adapters adapters, uint row, uint panel) {
    if (adapters.table == 0) return (struct AdapterPanel){0};
    const struct AdapterEntry entry = adapter_entry(adapters.table, adapters.rows[row].adapter);
    if (entry.ranks == 0) return (struct AdapterPanel){0};
    return ((global const struct AdapterPanel*)adapter_data(adapters.table, entry.panels))[panel];
}

INLINE floatv adapter_vector(Work work, global const char* data, uint i) {
    if (work.params.adapter_bits == 32) return ((global const floatv*)data)[i];
#if TEAM == 1
    return load_halves(data, i);
#else
    return vload_half4(i, (global const half*)data);
#endif
}
