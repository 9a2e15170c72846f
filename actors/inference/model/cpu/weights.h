/* Products with a weight that stays as it is held, in 32, 16, 12, 8 or 4 bits. It is widened on its
 * way through the cache, and all arithmetic is float32. Included after kernels.h and the conversions. */

#define BLOCK 512   /* inputs that weight_packed() widens at a time, so that they stay in the first cache */
#define PITCH (BLOCK + 16)
#define LAYERS 64   /* rows that weight_plain() widens at a time */

/* Runs `call` with `format` as a constant. */
#define FOR_FORMAT(w, call) EACH(format, FORMATS) if ((w)->format == format) call

#define EACH_ESCAPE(escape, w, row)                                \
    for (const Escape *escape = escapes(w) + first_escapes(w)[row]; \
         escape < escapes(w) + first_escapes(w)[(row) + 1]; escape++)

/* One vector of the chunk that starts at `at`, with zeros for its escapes. */
TILE vec fetch(const Matrix *w, int format, ptrdiff_t at, int vector) {
    if (format == NARROW) return from_12_bits(w, address(w, format, at), vector);
    const char *from = address(w, format, at) + bytes(format, vector * LANES);
    if (format == FLOAT32) return *(const vec *)from;
    if (format == BFLOAT16) return (vec)(from_16_bits(from) << 16);
    if (format == FLOAT16) return from_float16(from);
    vec levels = as_floats(format == BITS8 ? from_8_bits(from) : from_4_bits(from));
    return levels * of_group(w, w->scales, at) + of_group(w, w->biases, at);
}

TILE void widen_as(const Matrix *restrict w, int format, ptrdiff_t row, ptrdiff_t first, ptrdiff_t count,
                   float *restrict into) {
    for (ptrdiff_t l = 0, at = row * w->inputs + first; l < count; l += CHUNK) {
        vec chunk[CHUNK / LANES];
        EACH(v, CHUNK / LANES) chunk[v] = fetch(w, format, at + l, v);
        EACH(v, CHUNK / LANES) ((vec *)(into + l))[v] = chunk[v];
    }
    if (format == NARROW) EACH_ESCAPE(each, w, row)
        if ((size_t)(each->input - first) < (size_t)count) into[each->input - first] = each->weight;
}

KERNEL void widen(const Matrix *w, ptrdiff_t row, ptrdiff_t first, ptrdiff_t count, float *into) {
    FOR_FORMAT(w, widen_as(w, format, row, first, count, into));
}

#include "weight_dots.h"

/* The part of the weight that is widened next: so many lines of the cache in each of so many rows. */
typedef struct {
    const char *row;
    ptrdiff_t pitch, lines, rows, line;
} Upcoming;

/* c += a @ b on one register tile, for a depth that `stride` divides. It asks for a line of the
 * weight every `stride` steps, so that memory and arithmetic overlap. */
TILE void weight_tile(Product p, int rows, int vecs, int stride, Upcoming *upcoming) {
    vec sum[ROWS][VECS];
    Upcoming next = *upcoming;
    EACH(r, rows) EACH(v, vecs) sum[r][v] = ((vec *)(p.c + r * p.ldc))[v];
    for (const float *end = p.a + p.k; p.a < end; p.a += stride, p.b += stride * p.ldb) {
        if (next.rows) {
            __builtin_prefetch(next.row + 64 * next.line, 0, 2);
            if (++next.line == next.lines) next.line = 0, next.row += next.pitch, next.rows--;
        }
        EACH(l, stride) {
            vec row[VECS];
            EACH(v, vecs) row[v] = ((const vec *)(p.b + l * p.ldb))[v];
            EACH(r, rows) EACH(v, vecs) sum[r][v] += p.a[r * p.lda + l] * row[v];
        }
    }
    EACH(r, rows) EACH(v, vecs) ((vec *)(p.c + r * p.ldc))[v] = sum[r][v];
    *upcoming = next;
}

TILE Upcoming upcoming(const Matrix *w, ptrdiff_t row, ptrdiff_t rows, ptrdiff_t first, ptrdiff_t count) {
    ptrdiff_t lines = CEIL_DIV(bytes(w->format, MIN(w->inputs - first, count)), 64);
    return (Upcoming){address(w, w->format, row * w->inputs + first), bytes(w->format, w->inputs), lines, rows};
}

/* Computes c.T = weight @ a.T, as packed() does. */
KERNEL void weight_packed(Product p, const Matrix *w, ptrdiff_t first) {
    _Alignas(64) float wide[ROWS * PITCH] = {0}, sums[MAX_SPAN * MAX_ROWS];
    ptrdiff_t padded = CEIL_DIV(p.m, LANES) * LANES;
    memset(sums, 0, CEIL_DIV(p.n, ROWS) * ROWS * padded * sizeof(float));
    for (ptrdiff_t l = 0; l < p.k; l += BLOCK)
        for (ptrdiff_t j = 0; j < p.n; j += ROWS) {
            ptrdiff_t depth = MIN(p.k - l, BLOCK);
            for (ptrdiff_t r = 0; r < MIN(p.n - j, ROWS); r++)
                widen(w, first + j + r, l, depth, wide + r * PITCH);
            Upcoming next = j + ROWS < p.n    ? upcoming(w, first + j + ROWS, ROWS, l, BLOCK)
                            : l + BLOCK < p.k ? upcoming(w, first, ROWS, l + BLOCK, BLOCK)
                                              : upcoming(w, first + p.n, ROWS, 0, BLOCK);
            for (ptrdiff_t i = 0; i < p.m; i += PANEL)
                EACH(v, VECS) if (panel_width(p.m - i) == (v + 1) * LANES) {
                    ptrdiff_t width = (v + 1) * LANES;
                    Product t = {ROWS, width, depth, wide, p.a + i * p.k + l * width, sums + j * padded + i,
                                 PITCH, width, padded};
                    weight_tile(t, ROWS, v + 1, 4, &next);
                }
        }
    transpose(sums, padded, p.c, p.ldc, p.n, p.m);
}

/* With many rows there are many tiles to a part of the weight, so each need ask for less of the next. */
KERNEL __attribute__((noinline)) void plain_tile(Product p, Upcoming *next, int many_rows) {
    p.lda = LAYERS, p.ldb = STRIP;
    if (many_rows && p.m == ROWS && p.n == PANEL && p.k == LAYERS) return weight_tile(p, ROWS, VECS, 4, next);
    EACH(r, ROWS) EACH(v, VECS)
        if (p.m == r + 1 && p.n == (v + 1) * LANES) weight_tile(p, r + 1, v + 1, 1, next);
}

KERNEL void weight_plain(Product p, const Matrix *w, ptrdiff_t first) {
    _Alignas(64) float wide[LAYERS * STRIP], left[MAX_ROWS * LAYERS];
    for (ptrdiff_t i = 0; i < p.m; i++) memset(p.c + i * p.ldc, 0, p.n * sizeof(float));
    for (ptrdiff_t l = 0; l < p.k; l += LAYERS) {
        ptrdiff_t depth = MIN(p.k - l, LAYERS);
        Upcoming next = upcoming(w, l + LAYERS, LAYERS, first, p.n);
        for (ptrdiff_t i = 0; i < p.m; i++)
            memcpy(left + i * LAYERS, p.a + i * p.lda + l, depth * sizeof(float));
        for (ptrdiff_t j = 0; j < p.n; j += STRIP) {
            ptrdiff_t width = MIN(p.n - j, STRIP);
            for (ptrdiff_t d = 0; d < depth; d++) widen(w, l + d, first + j, width, wide + d * STRIP);
            for (ptrdiff_t i = 0; i < p.m; i += ROWS)
                for (ptrdiff_t s = 0; s < width; s += PANEL) {
                    Product t = {MIN(p.m - i, ROWS), MIN(width - s, PANEL), depth, left + i * LAYERS, wide + s,
                                 p.c + i * p.ldc + j + s, .ldc = p.ldc};
                    plain_tile(t, &next, p.m >= 4 * ROWS);
                }
        }
    }
}
