/* The kernels for 16 registers of 8 floats. Every CPU with AVX2 has F16C. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define ROWS 4
#define KERNEL static __attribute__((target("avx2,fma,f16c")))
#include "kernels.h"

TILE ivec from_8_bits(const void *at) { return (ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64(at)); }
TILE ivec from_16_bits(const void *at) { return (ivec)_mm256_cvtepu16_epi32(_mm_loadu_si128(at)); }
TILE vec as_floats(ivec v) { return (vec)_mm256_cvtepi32_ps((__m256i)v); }
TILE vec from_float16(const void *at) { return (vec)_mm256_cvtph_ps(_mm_loadu_si128(at)); }

TILE ivec from_4_bits(const void *at) {
    return ((ivec){0} + *(const int *)at) >> (ivec){0, 4, 8, 12, 16, 20, 24, 28} & 15;
}

#include "narrow_x86.h"

TILE vec from_12_bits(const Matrix *w, const char *chunk, int vector) {
    __m256i words = narrow_words(w, chunk, vector / 2);
    return (vec)(vector % 2 ? odd_words(words) : even_words(words));
}

#include "rows.h"
#include "weights.h"

const Kernels avx2_kernels = KERNELS("AVX2");
#endif
