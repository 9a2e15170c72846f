/* Products of a few rows `a` with a large weight `b`, which is read once, in order, where it lies.
 * A general BLAS first copies the weight into its own layout, and here that costs more than the
 * arithmetic. Included once for each instruction set, with:
 *   LANES    floats in a vector
 *   ROWS     rows of a register tile, which is VECS vectors wide
 *   TARGET   the compiler's name for the instruction set
 */
#include <string.h>

#include "product.h"

#define VECS 3
#define PANEL (VECS * LANES)
#define DOT_COLUMNS 4
#define DOT_ROWS (ROWS / 2)
#define DEPTH 32 /* rows of the weight that plain() reads side by side */

#define KERNEL static __attribute__((target(TARGET)))
/* Called with constant sizes, so that loops unroll and the sums stay in registers. */
#define TILE KERNEL inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float quad __attribute__((vector_size(16)));

TILE float total(vec v) {
    union { vec whole; quad parts[LANES / 4]; } split = {v};
    quad sum = split.parts[0];
    EACH(i, LANES / 4 - 1) sum += split.parts[i + 1];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

TILE void dot_tile(Product p, ptrdiff_t i, ptrdiff_t j, int rows, int columns) {
    vec sum[DOT_ROWS][DOT_COLUMNS];
    EACH(r, rows) EACH(s, columns) sum[r][s] = (vec){0};
    for (ptrdiff_t l = 0; l < p.k; l += LANES) {
        EACH(s, columns) {
            const float *w = p.b + (j + s) * p.ldb + l;
            __builtin_prefetch(w + DOT_COLUMNS * p.ldb, 0, 2);
            EACH(r, rows) sum[r][s] += *(const vec *)w * *(const vec *)(p.a + (i + r) * p.lda + l);
        }
    }
    EACH(r, rows) EACH(s, columns) p.c[(i + r) * p.ldc + j + s] = total(sum[r][s]);
}

KERNEL void dots(Product p) {
    ptrdiff_t j = 0;
    for (; j + DOT_COLUMNS <= p.n; j += DOT_COLUMNS)
        for (ptrdiff_t i = 0; i < p.m; i += DOT_ROWS)
            EACH(r, DOT_ROWS) if (MIN(p.m - i, DOT_ROWS) == r + 1) dot_tile(p, i, j, r + 1, DOT_COLUMNS);
    for (; j < p.n; j++)
        for (ptrdiff_t i = 0; i < p.m; i++) dot_tile(p, i, j, 1, 1);
}

/* c += a @ b on one register tile. Meanwhile it asks for the next part of the weight, from `ahead`
 * on, `step` bytes for each vector of b, so that memory and arithmetic overlap. */
TILE void outer_tile(Product p, int rows, int vecs, const char *ahead, ptrdiff_t step) {
    vec sum[ROWS][VECS];
    EACH(r, rows) EACH(v, vecs) sum[r][v] = ((vec *)(p.c + r * p.ldc))[v];
    for (ptrdiff_t l = 0; l < p.k; l++) {
        vec row[VECS];
        EACH(v, vecs) {
            row[v] = ((const vec *)(p.b + l * p.ldb))[v];
            __builtin_prefetch(ahead += step, 0, 2);
        }
        EACH(r, rows) EACH(v, vecs) sum[r][v] += p.a[r * p.lda + l] * row[v];
    }
    EACH(r, rows) EACH(v, vecs) ((vec *)(p.c + r * p.ldc))[v] = sum[r][v];
}

KERNEL __attribute__((noinline)) void outer(Product p, const void *ahead, ptrdiff_t step) {
    EACH(r, ROWS) EACH(v, VECS)
        if (p.m == r + 1 && p.n == (v + 1) * LANES) outer_tile(p, r + 1, v + 1, ahead, step);
}

TILE ptrdiff_t panel_width(ptrdiff_t rows_left) { return MIN(CEIL_DIV(rows_left, LANES) * LANES, PANEL); }

/* Transposes `a`, a panel of rows at a time, padded with zeros to whole vectors. */
KERNEL void pack(Product p, float *into) {
    for (ptrdiff_t i = 0; i < p.m; i += PANEL) {
        ptrdiff_t width = panel_width(p.m - i), rows = MIN(p.m - i, PANEL);
        for (ptrdiff_t l = 0; l < p.k; l++, into += width) {
            *(vec *)(into + width - LANES) = (vec){0};
            for (ptrdiff_t r = 0; r < rows; r++) into[r] = p.a[(i + r) * p.lda + l];
        }
    }
}

/* Computes c.T = b @ a.T: the weight supplies the scalars, so its layout does not matter. */
KERNEL void packed(Product p) {
    for (ptrdiff_t i = 0; i < p.m; i += PANEL) {
        ptrdiff_t width = panel_width(p.m - i), rows = MIN(p.m - i, PANEL);
        for (ptrdiff_t j = 0; j < p.n; j += ROWS) {
            _Alignas(64) float tile[ROWS * PANEL];
            memset(tile, 0, ROWS * width * sizeof(float));
            Product t = {MIN(p.n - j, ROWS), width, p.k, p.b + j * p.ldb, p.a + i * p.k, tile,
                         p.ldb, width, width};
            outer(t, t.a + ROWS * p.ldb, CEIL_DIV(ROWS * sizeof(float), width / LANES));
            for (ptrdiff_t r = 0; r < rows; r++)
                for (ptrdiff_t s = 0; s < t.m; s++) p.c[(i + r) * p.ldc + j + s] = tile[s * width + r];
        }
    }
}

KERNEL void plain(Product p) {
    for (ptrdiff_t i = 0; i < p.m; i++) memset(p.c + i * p.ldc, 0, p.n * sizeof(float));
    ptrdiff_t step = CEIL_DIV(sizeof(vec), CEIL_DIV(p.m, ROWS));
    for (ptrdiff_t l = 0; l < p.k; l += DEPTH) {
        const char *ahead = (const char *)(p.b + (l + DEPTH) * p.ldb);
        for (ptrdiff_t j = 0; j < p.n; j += PANEL)
            for (ptrdiff_t i = 0; i < p.m; i += ROWS, ahead += step * VECS * DEPTH) {
                Product t = {MIN(p.m - i, ROWS), MIN(p.n - j, PANEL), MIN(p.k - l, DEPTH),
                             p.a + i * p.lda + l, p.b + l * p.ldb + j, p.c + i * p.ldc + j,
                             p.lda, p.ldb, p.ldc};
                outer(t, ahead, step);
            }
    }
}
