/* Products whose operands are rounded to bfloat16 and whose sums are float32, for AMD's AVX-512.
 *
 * Rounding magnifies the last bit of whatever came before it. So a forward sum is taken in one order,
 * however many rows there are, and a token's result does not depend on the others in its run.
 */
#include "product.h"

#if defined(__x86_64__) && (__clang_major__ >= 12 || (!defined(__clang__) && __GNUC__ >= 11))
#include <immintrin.h>
#include <string.h>

#define KERNEL static __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,avx512bf16,fma")))

#define ROWS 6 /* of a register tile, which is COLUMNS vectors wide */
#define COLUMNS 4
#define DEPTH 40   /* chunks of COLUMNS rows of the weight that stay in the first cache */
#define LAYERS 4   /* chunks of the weight's rows that backward() pairs at a time */
#define AHEAD 1024 /* bytes by which few_rows() asks for the weight before it reads it */

typedef __m512i chunk; /* CHUNK bfloat16s */

/* The part of the weight that is read next: in each of COLUMNS streams, `step` bytes for each chunk. */
typedef struct {
    const char *at;
    ptrdiff_t pitch, step;
} Upcoming;

TILE __m512 dot(__m512 sum, chunk x, chunk y) { return _mm512_dpbf16_ps(sum, (__m512bh)x, (__m512bh)y); }
TILE chunk narrowed(__m512 low, __m512 high) { return (chunk)_mm512_cvtne2ps_pbh(high, low); }
TILE __m512i bytes_at(const char *from) { return _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)); }

TILE chunk fetch(const Matrix *w, int format, ptrdiff_t at) {
    const char *from = address(w, format, at);
    if (format == BFLOAT16) return _mm512_loadu_si512(from);
    __m512 scale = _mm512_set1_ps(of_group(w, w->scales, at)), bias = _mm512_set1_ps(of_group(w, w->biases, at));
    if (format == BITS8)
        return narrowed(_mm512_fmadd_ps(_mm512_cvtepi32_ps(bytes_at(from)), scale, bias),
                        _mm512_fmadd_ps(_mm512_cvtepi32_ps(bytes_at(from + 16)), scale, bias));
    __m512 levels = _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512 table = _mm512_fmadd_ps(levels, scale, bias);
    __m512i both = bytes_at(from); /* the table is there twice, so an index's fifth bit does not matter */
    return _mm512_permutexvar_epi16(both | _mm512_slli_epi32(both, 12), narrowed(table, table));
}

/* For each tile of rows and each chunk, those rows' chunks. The last is padded with zeros. */
KERNEL void pack(Product p, float *into) {
    chunk *to = (chunk *)into;
    for (ptrdiff_t i = 0; i < p.m; i += ROWS)
        for (ptrdiff_t l = 0; l < p.k; l += CHUNK) {
            uint32_t kept = p.k - l < CHUNK ? (1u << (p.k - l)) - 1 : ~0u;
            for (ptrdiff_t r = i; r < MIN(p.m, i + ROWS); r++)
                *to++ = narrowed(_mm512_maskz_loadu_ps(kept, p.a + r * p.lda + l),
                                 _mm512_maskz_loadu_ps(kept >> 16, p.a + r * p.lda + l + 16));
        }
}

TILE __m128 totals(const __m512 v[COLUMNS]) {
    __m512 left = _mm512_unpacklo_ps(v[0], v[1]) + _mm512_unpackhi_ps(v[0], v[1]);
    __m512 right = _mm512_unpacklo_ps(v[2], v[3]) + _mm512_unpackhi_ps(v[2], v[3]);
    __m512 all = _mm512_shuffle_ps(left, right, 0x44) + _mm512_shuffle_ps(left, right, 0xee);
    __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
}

/* Each row's products with the COLUMNS rows of the weight that start at `at`. */
TILE void dot_tile(const chunk *a, int rows, ptrdiff_t chunks, const Matrix *w, int format,
                   const ptrdiff_t at[COLUMNS], Upcoming next, __m128 found[ROWS]) {
    __m512 sum[ROWS][COLUMNS];
    EACH(r, rows) EACH(s, COLUMNS) sum[r][s] = _mm512_setzero_ps();
    for (ptrdiff_t l = 0; l < chunks; l++, a += rows, next.at += next.step) {
        chunk weights[COLUMNS];
        EACH(s, COLUMNS) {
            weights[s] = fetch(w, format, at[s] + l * CHUNK);
            __builtin_prefetch(next.at + s * next.pitch, 0, 2);
        }
        EACH(r, rows) EACH(s, COLUMNS) sum[r][s] = dot(sum[r][s], weights[s], a[r]);
    }
    EACH(r, rows) found[r] = totals(sum[r]);
}

/* A long row is summed in parts of this many chunks. */
TILE ptrdiff_t part_of(ptrdiff_t chunks) { return CEIL_DIV(chunks, CEIL_DIV(chunks, DEPTH)); }

/* The columns lie `apart`, so that each is a long stream of its own, which memory serves best. */
TILE void few_rows(Product p, int rows, const Matrix *w, int format, ptrdiff_t first) {
    ptrdiff_t apart = CEIL_DIV(p.n, COLUMNS), chunks = p.k / CHUNK, part = part_of(chunks);
    for (ptrdiff_t j = 0; j < apart; j++) {
        __m128 sum[ROWS] = {0}, found[ROWS];
        for (ptrdiff_t l = 0; l < chunks; l += part) {
            ptrdiff_t at[COLUMNS];
            EACH(s, COLUMNS) at[s] = (first + MIN(j + s * apart, p.n - 1)) * p.k + l * CHUNK;
            Upcoming next = {address(w, format, at[0]) + AHEAD, bytes(format, apart * p.k), bytes(format, CHUNK)};
            dot_tile((const chunk *)p.a + l * rows, rows, MIN(chunks - l, part), w, format, at, next, found);
            EACH(r, rows) sum[r] += found[r];
        }
        EACH(r, rows) EACH(s, COLUMNS) if (j + s * apart < p.n) p.c[r * p.ldc + j + s * apart] = sum[r][s];
    }
}

TILE void many_rows(Product p, const Matrix *w, int format, ptrdiff_t first) {
    struct {
        Matrix header;
        chunk rows[COLUMNS * DEPTH];
    } unpacked;
    ptrdiff_t chunks = p.k / CHUNK, part = part_of(chunks);
    for (ptrdiff_t l = 0; l < chunks; l += part)
        for (ptrdiff_t j = 0; j < p.n; j += COLUMNS) {
            ptrdiff_t at[COLUMNS], depth = MIN(chunks - l, part);
            EACH(s, COLUMNS) at[s] = (first + MIN(j + s, p.n - 1)) * p.k + l * CHUNK;
            Upcoming next = {address(w, format, at[0] + COLUMNS * p.k), bytes(format, p.k),
                             CEIL_DIV(bytes(format, CHUNK), CEIL_DIV(p.m, ROWS))};
            if (format != BFLOAT16) EACH(s, COLUMNS) {
                for (ptrdiff_t d = 0; d < depth; d++) unpacked.rows[s * DEPTH + d] = fetch(w, format, at[s] + d * CHUNK);
                at[s] = s * DEPTH * CHUNK;
            }
            __mmask8 kept = (1 << MIN(p.n - j, COLUMNS)) - 1;
            for (ptrdiff_t i = 0; i < p.m; i += ROWS, next.at += next.step * depth)
                EACH(last, ROWS) if (MIN(p.m - i, ROWS) == last + 1) {
                    __m128 found[ROWS];
                    dot_tile((const chunk *)p.a + i * chunks + l * (last + 1), last + 1, depth,
                             format == BFLOAT16 ? w : &unpacked.header, BFLOAT16, at, next, found);
                    EACH(r, last + 1) {
                        float *to = p.c + (i + r) * p.ldc + j;
                        _mm_mask_storeu_ps(to, kept, _mm_maskz_loadu_ps(l ? kept : 0, to) + found[r]);
                    }
                }
        }
}

KERNEL void forward(Product p, const Matrix *w, ptrdiff_t first) {
    EACH(format, FORMATS) if (can_round(format) && w->format == format) {
        EACH(last, ROWS) if (p.m == last + 1) few_rows(p, last + 1, w, format, first);
        if (p.m > ROWS) many_rows(p, w, format, first);
    }
}

/* Two rows of a strip of the weight, with each input's two weights side by side. */
TILE void pair_up(const Matrix *w, int format, ptrdiff_t row, ptrdiff_t input, int halves, chunk into[COLUMNS]) {
    const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7); /* unpacking stays within 128 bits */
    EACH(h, COLUMNS / 2) {
        chunk two[2];
        EACH(i, 2) {
            two[i] = _mm512_setzero_si512();
            if (h < halves && row + i < w->outputs)
                two[i] = _mm512_permutexvar_epi64(order, fetch(w, format, (row + i) * w->inputs + input + h * CHUNK));
        }
        into[2 * h] = _mm512_unpacklo_epi16(two[0], two[1]);
        into[2 * h + 1] = _mm512_unpackhi_epi16(two[0], two[1]);
    }
}

/* c += a @ strip, on one register tile. It asks for a line of the weight at each step, while any is left. */
TILE void outer_tile(Product p, int rows, ptrdiff_t chunks, const chunk *strip, const char *const *wanted,
                     const char *const *end) {
    __m512 sum[ROWS][COLUMNS];
    const int32_t __attribute__((may_alias)) *a = (const void *)p.a;
    EACH(r, rows) EACH(s, COLUMNS) sum[r][s] = _mm512_maskz_loadu_ps(-(16 * s < p.n), p.c + r * p.ldc + 16 * s);
    for (ptrdiff_t l = 0; l < chunks; l++, a += 16 * (rows - 1))
        _Pragma("GCC unroll 1") for (int d = 0; d < 16; d++, a++, strip += COLUMNS) {
            if (wanted < end) __builtin_prefetch(*wanted++, 0, 2);
            EACH(r, rows) EACH(s, COLUMNS) sum[r][s] = dot(sum[r][s], strip[s], _mm512_set1_epi32(a[16 * r]));
        }
    EACH(r, rows) EACH(s, COLUMNS) _mm512_mask_storeu_ps(p.c + r * p.ldc + 16 * s, -(16 * s < p.n), sum[r][s]);
}

KERNEL void backward(Product p, const Matrix *w, ptrdiff_t first) {
    chunk strip[LAYERS * 16 * COLUMNS];
    const char *wanted[LAYERS * CHUNK * 2];
    ptrdiff_t chunks = CEIL_DIV(p.k, CHUNK), share = CEIL_DIV(LAYERS * CHUNK * 2, CEIL_DIV(p.m, ROWS));
    for (ptrdiff_t i = 0; i < p.m; i++) memset(p.c + i * p.ldc, 0, p.n * sizeof(float));
    for (ptrdiff_t l = 0; l < chunks; l += LAYERS)
        for (ptrdiff_t j = 0; j < p.n; j += 2 * CHUNK) {
            ptrdiff_t depth = MIN(chunks - l, LAYERS), width = MIN(p.n - j, 2 * CHUNK);
            ptrdiff_t after = j + width < p.n ? l * CHUNK * w->inputs + j + width : (l + LAYERS) * CHUNK * w->inputs;
            EACH(format, FORMATS) if (can_round(format) && w->format == format) {
                for (ptrdiff_t d = 0; d < 16 * depth; d++)
                    pair_up(w, format, l * CHUNK + 2 * d, first + j, width / CHUNK, strip + d * COLUMNS);
                for (ptrdiff_t d = 0; d < LAYERS * CHUNK; d++)
                    EACH(h, 2) wanted[2 * d + h] = address(w, format, first + after + d * w->inputs + h * CHUNK);
            }
            for (ptrdiff_t i = 0, asked = 0; i < p.m; i += ROWS) {
                ptrdiff_t until = MIN(asked + share, LAYERS * CHUNK * 2);
                EACH(last, ROWS) if (MIN(p.m - i, ROWS) == last + 1) {
                    Product t = {.n = width, .a = p.a + 16 * (i * chunks + l * (last + 1)),
                                 .c = p.c + i * p.ldc + j, .ldc = p.ldc};
                    outer_tile(t, last + 1, depth, strip, wanted + asked, wanted + until);
                }
                asked = until;
            }
        }
}

/* Intel's CPUs have the instruction too, but run it no faster than float32. */
const Rounding *rounding_kernels(void) {
    static const Rounding own = {pack, forward, backward};
    return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd") ? &own : NULL;
}
#else
const Rounding *rounding_kernels(void) { return NULL; }
#endif
