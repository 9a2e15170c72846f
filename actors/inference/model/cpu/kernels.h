/* Products of a few rows `a` with a large weight `b`, which is read once, in order, where it lies.
 * A general BLAS first copies the weight into its own layout, and here that costs more than the
 * arithmetic. Included once for each instruction set, with:
 *   LANES    floats in a vector
 *   ROWS     rows of a register tile, which is VECS vectors wide
 *   KERNEL   what declares a function that may use the instruction set
 */
#include <string.h>

#include "product.h"

#define VECS 3
#define PANEL (VECS * LANES)
#define DOT_COLUMNS 4
#define DOT_ROWS (ROWS / 2)
#define DEPTH 32 /* rows of the weight that plain() reads side by side */

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int ivec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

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

TILE void transpose(const float *from, ptrdiff_t from_step, float *to, ptrdiff_t to_step, ptrdiff_t rows,
                    ptrdiff_t columns) {
    ptrdiff_t whole_rows = rows & ~3, whole_columns = columns & ~3;
    for (ptrdiff_t j = 0; j < whole_columns; j += 4)
        for (ptrdiff_t i = 0; i < whole_rows; i += 4) {
            quad in[4], mixed[4];
            EACH(r, 4) in[r] = *(const quad *)(from + (i + r) * from_step + j);
            EACH(round, 2) { /* two perfect shuffles */
                EACH(r, 2) {
                    mixed[2 * r] = (quad){in[r][0], in[r + 2][0], in[r][1], in[r + 2][1]};
                    mixed[2 * r + 1] = (quad){in[r][2], in[r + 2][2], in[r][3], in[r + 2][3]};
                }
                EACH(r, 4) in[r] = mixed[r];
            }
            EACH(r, 4) *(quad *)(to + (j + r) * to_step + i) = in[r];
        }
    for (ptrdiff_t i = 0; i < rows; i++)
        for (ptrdiff_t j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            to[j * to_step + i] = from[i * from_step + j];
}

/* Transposes `a`, a panel of rows at a time, padded with zeros to whole vectors. */
KERNEL void pack(Product p, float *into) {
    for (ptrdiff_t i = 0; i < p.m; i += PANEL) {
        ptrdiff_t width = panel_width(p.m - i), rows = MIN(p.m - i, PANEL);
        for (ptrdiff_t l = 0; l < p.k; l += DEPTH) {
            ptrdiff_t depth = MIN(p.k - l, DEPTH);
            for (ptrdiff_t d = 1; rows < width && d <= depth; d++)
                *(vec *)(into + d * width - LANES) = (vec){0};
            transpose(p.a + i * p.lda + l, p.lda, into, width, rows, depth);
            into += depth * width;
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
            transpose(tile, width, p.c + i * p.ldc + j, p.ldc, t.m, rows);
        }
    }
}

KERNEL void add_plain(Product p) {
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

KERNEL void plain(Product p) {
    for (ptrdiff_t i = 0; i < p.m; i++) memset(p.c + i * p.ldc, 0, p.n * sizeof(float));
    add_plain(p);
}
