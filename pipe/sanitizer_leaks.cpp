// PoCL and its compiler keep memory until the process ends. This list is built into every sanitized
// program that uses the engine, so none needs LSAN_OPTIONS.

extern "C" const char* __lsan_default_suppressions() {  // NOLINT(readability-identifier-naming)
    return "leak:libpocl\n"
           "leak:libLLVM\n"
           "leak:libclang-cpp\n";
}

extern "C" const char* __lsan_default_options() {  // NOLINT(readability-identifier-naming)
    return "print_suppressions=0";
}
