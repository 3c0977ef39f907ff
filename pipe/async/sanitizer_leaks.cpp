// PoCL and its compiler keep memory until the process ends. This list is built into every sanitized
// program that uses the engine, so none needs LSAN_OPTIONS.

extern "C" const char* __lsan_default_suppressions() {  // NOLINT(readability-identifier-naming)
    return "leak:libpocl\n"
           "leak:libLLVM\n"
           "leak:libclang-cpp\n";
}

// The runtimes of GCC 12 and clang 14 guess the bounds of a loaded library's thread-local block.
// They guess wrong when it starts 16 bytes into a page, and the leak check then crashes
// (https://github.com/google/sanitizers/issues/1322).
extern "C" const char* __lsan_default_options() {  // NOLINT(readability-identifier-naming)
    return "print_suppressions=0:intercept_tls_get_addr=0";
}
