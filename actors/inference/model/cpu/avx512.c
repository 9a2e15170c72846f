/* The kernels for 32 registers of 16 floats. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANES 16
#define ROWS 8
#define KERNEL static __attribute__((target("avx512f,fma")))
#include "kernels.h"

TILE ivec from_8_bits(const void *at) { return (ivec)_mm512_cvtepu8_epi32(_mm_loadu_si128(at)); }
TILE ivec from_16_bits(const void *at) { return (ivec)_mm512_cvtepu16_epi32(_mm256_loadu_si256(at)); }
TILE vec as_floats(ivec v) { return (vec)_mm512_cvtepi32_ps((__m512i)v); }
TILE vec from_float16(const void *at) { return (vec)_mm512_cvtph_ps(_mm256_loadu_si256(at)); }

TILE ivec from_4_bits(const void *at) {
    const int *words = at;
    ivec both = (ivec)_mm512_mask_set1_epi32(_mm512_set1_epi32(words[0]), 0xff00, words[1]);
    return both >> (ivec){0, 4, 8, 12, 16, 20, 24, 28, 0, 4, 8, 12, 16, 20, 24, 28} & 15;
}

#include "narrow_x86.h"

TILE vec from_12_bits(const Matrix *w, const char *chunk, int vector) {
    __m256i words = narrow_words(w, chunk, vector);
    return (vec)_mm512_inserti64x4(_mm512_castsi256_si512(even_words(words)), odd_words(words), 1);
}

#include "rows.h"
#include "weights.h"

const Kernels avx512_kernels = KERNELS("AVX-512");
#endif
