// GCC 12's _tile_loadconfig says that it reads 8 of its 64 bytes, so the compiler drops the stores
// to the rest and llama.cpp's first AMX instruction faults. This one names all 64.
#pragma once

#include <immintrin.h>

#undef _tile_loadconfig
#define _tile_loadconfig(config) __asm__ volatile("ldtilecfg %0" : : "m"(*(config)))
