// How a worker of run_steps passes the time until the others have finished a step.
#if FUSE

#ifdef __x86_64__
#define RELAX() __builtin_ia32_pause()
#else
#define RELAX()
#endif

// The host sets SYSTEM_CALLS where a work-group is an ordinary thread of an x86-64 Linux process.
#if SYSTEM_CALLS

#define SPINS 64
#define YIELDS 400

INLINE void call_system(long number, ulong argument) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(argument), "S"(0L) : "rcx", "r11", "memory");
}

// Most waits end within the spins, a few microseconds. After that the worker offers its core to any
// other thread that wants it, which may be the one that it waits for. When the wait is far longer
// than an item of `rows` rows takes, the other has lost its core. The worker then sleeps, so that
// the system can move the other to this one. Returns whether to go on waiting.
INLINE bool pass_time(uint turns, uint rows) {
    enum { sched_yield = 24, nanosleep = 35 };
    const long seconds_and_nanoseconds[2] = {0, 100000};
    if (turns < SPINS)
        RELAX();
    else if (turns < SPINS + YIELDS * (1 + min(rows, 128u) / 8))
        call_system(sched_yield, 0);
    else
        call_system(nanosleep, (ulong)seconds_and_nanoseconds);
    return true;
}

#else

// The only way to give a core back is to leave. A wait counts as long after a few milliseconds, and
// later the more rows the step has.
INLINE bool pass_time(uint turns, uint rows) {
    RELAX();
    return turns < 100000 * (1 + min(rows, 1024u) / 4);
}

#endif
#endif
