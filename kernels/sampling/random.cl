// Four numbers in [0, 1) that depend on the key and the counter alone: Philox4x32-10, from Salmon,
// Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
INLINE float4 random_units(uint2 key, uint4 counter) {
    for (int round = 0; round < 10; round++) {
        const ulong a = (ulong)counter.x * 0xD2511F53u;
        const ulong b = (ulong)counter.z * 0xCD9E8D57u;
        counter = (uint4)((uint)(b >> 32) ^ counter.y ^ key.x, (uint)b,
                          (uint)(a >> 32) ^ counter.w ^ key.y, (uint)a);
        key += (uint2)(0x9E3779B9u, 0xBB67AE85u);
    }
    return convert_float4(counter >> 8) * 0x1p-24f;
}
