// A module with a thread-local variable, as the OpenCL driver's compiler has.

extern "C" void* thread_block() {
    thread_local char block;
    return &block;
}
