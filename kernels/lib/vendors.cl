// The GPU instructions that OpenCL 1.2 lacks. The host says in SHUFFLES, DOTS and MATRIX_UNIT whose
// version of each to take, once program/features.cl has found that it equals the portable one.
#define BY_KHRONOS 1
#define BY_NVIDIA 2
#define BY_AMD 3
#define BY_INTEL 4

// The most neighbouring lanes that ever exchange values.
#define MAX_NEIGHBOURS 16

// Intel's compiler would otherwise choose a size for each kernel's subgroups. Its matrix unit needs
// 8, which also leaves a lane enough registers.
#define SUBGROUP_LANES (MATRIX_UNIT == BY_INTEL ? 8 : MAX_NEIGHBOURS)
#if (SHUFFLES == BY_KHRONOS || MATRIX_UNIT == BY_INTEL) && defined(cl_intel_required_subgroup_size)
#define WITH_SUBGROUPS __attribute__((intel_reqd_sub_group_size(SUBGROUP_LANES)))
#else
#define WITH_SUBGROUPS
#endif

#if SHUFFLES
// The value of the lane whose number differs in the bits of `mask`.
INLINE uint shuffle_lanes(uint value, uint mask) {
#if SHUFFLES == BY_NVIDIA
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(mask));
    return value;
#elif SHUFFLES == BY_AMD
    const uint lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return __builtin_amdgcn_ds_bpermute((lane ^ mask) * 4, value);
#else
    return sub_group_shuffle_xor(value, mask);
#endif
}
#endif

// Adds the dot product of each of four quads of signed bytes with `other`.
INLINE int4 add_dots_portably(int4 sums, uint4 quads, int other) {
    const int4 a = as_int4(quads);
    return sums + (a << 24 >> 24) * (other << 24 >> 24) + (a << 16 >> 24) * (other << 16 >> 24) +
           (a << 8 >> 24) * (other << 8 >> 24) + (a >> 24) * (other >> 24);
}

#if DOTS == BY_INTEL  // For its drivers that are older than cl_khr_integer_dot_product.
int __builtin_IB_dp4a_ss(int sum, int a, int b) __attribute__((const));
#endif

#if DOTS
INLINE int add_dot(int sum, int a, int b) {
#if DOTS == BY_NVIDIA
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#elif DOTS == BY_AMD && (defined(__GFX11__) || defined(__GFX12__))
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif DOTS == BY_AMD
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#elif DOTS == BY_INTEL
    return __builtin_IB_dp4a_ss(sum, a, b);
#else
    return sum + dot_4x8packed_ss_int(a, b);
#endif
}

INLINE int4 add_dots(int4 sums, uint4 quads, int other) {
    return (int4)(add_dot(sums.x, quads.x, other), add_dot(sums.y, quads.y, other),
                  add_dot(sums.z, quads.z, other), add_dot(sums.w, quads.w, other));
}
#else
#define add_dots add_dots_portably
#endif

// These read memory that no kernel of this launch writes. Being volatile, a load stays where it is
// written, which is well ahead of its use.
INLINE uint4 load_16_bytes(global const void* address) {
#if DOTS == BY_NVIDIA
    uint x, y, z, w;
    __asm__ volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "l"(address));
    return (uint4)(x, y, z, w);
#else
    return *(global const uint4*)address;
#endif
}

INLINE uint2 load_8_bytes(global const void* address) {
#if DOTS == BY_NVIDIA
    uint x, y;
    __asm__ volatile("ld.global.nc.v2.u32 {%0, %1}, [%2];" : "=r"(x), "=r"(y) : "l"(address));
    return (uint2)(x, y);
#else
    return *(global const uint2*)address;
#endif
}

INLINE float4 halves_to_floats(uint2 halves) {
#if DOTS == BY_NVIDIA
    float x, y, z, w;
#define CONVERT_PAIR "{.reg .b16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
    __asm__(CONVERT_PAIR : "=f"(x), "=f"(y) : "r"(halves.x));
    __asm__(CONVERT_PAIR : "=f"(z), "=f"(w) : "r"(halves.y));
    return (float4)(x, y, z, w);
#else
    return vload_half4(0, (const private half*)&halves);
#endif
}

// Has `lanes` lanes, of which this is number `lane`, ask for some bytes that will be needed soon.
INLINE void fetch_together(global const void* start, uint bytes, uint lane, uint lanes) {
#if DOTS == BY_NVIDIA
    _Pragma("nounroll") for (uint at = lane * 128; at < bytes; at += lanes * 128) __asm__ volatile(
        "prefetch.global.L2 [%0];" ::"l"((global const char*)start + at));
#endif
}
