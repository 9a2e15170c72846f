/* The product of very few rows with a weight, which is what decoding is. A part of weights.h. */
#include <stdlib.h>

#define AHEAD 1024 /* bytes by which the weight is asked for before it is read */

typedef unsigned words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

TILE int fields_of(int format) { return format == BITS8 ? 4 : 8; }

/* A quantized weight's levels can be read a vector of words at a time, if those are all of one group.
 * Each field of the words is then masked where it lies, and never shifted or scaled. Instead the row is
 * put in the fields' order and divided by their place values, and its sum follows, for the bias. */
TILE void arrange(const float *row, ptrdiff_t count, int fields, vec *into) {
    for (const float *end = row + count; row < end; row += fields * LANES, into += fields + 1) {
        into[fields] = (vec){0};
        EACH(field, fields) {
            vec values;
            EACH(lane, LANES) values[lane] = row[lane * fields + field];
            into[fields] += values;
            into[field] = values / (field == fields - 1 ? 1.0f : (float)(1 << 32 / fields * field));
        }
    }
}

TILE ivec field_of(words levels, int field, int fields) {
    int bits = 32 / fields;
    if (field == fields - 1) return (ivec)(levels >> (32 - bits)); /* it would else be taken for a sign */
    return (ivec)(levels & ((1u << bits) - 1) << bits * field);
}

/* Adds one vector of words, from `at` on, for rows as arrange() left them. */
TILE void add_fields(vec *sums, const float *a, ptrdiff_t lda, int rows, const Matrix *w, int format, ptrdiff_t at) {
    int fields = fields_of(format);
    words levels = *(const words *)address(w, format, at);
    EACH(r, rows) {
        const vec *row = (const vec *)(a + r * lda);
        vec part = as_floats(field_of(levels, 0, fields)) * row[0];
        EACH(field, fields - 1) part += as_floats(field_of(levels, field + 1, fields)) * row[field + 1];
        sums[r] += row[fields] * of_group(w, w->biases, at);
        sums[r] += part * of_group(w, w->scales, at);
    }
}

TILE void add_chunk(vec *sums, const float *a, ptrdiff_t lda, int rows, const Matrix *w, int format, ptrdiff_t at) {
    EACH(v, CHUNK / LANES) {
        vec weights = fetch(w, format, at, v);
        EACH(r, rows) sums[r] += weights * ((const vec *)(a + r * lda))[v];
    }
}

/* The columns lie `apart`, so that each is a long stream of its own, which memory serves best. */
TILE void weight_dot_tile(Product p, const Matrix *w, int format, int arranged, ptrdiff_t first,
                          ptrdiff_t apart, int rows, int columns) {
    vec sums[DOT_COLUMNS][DOT_ROWS];
    EACH(s, columns) EACH(r, rows) sums[s][r] = (vec){0};
    ptrdiff_t step = arranged ? fields_of(format) * LANES : CHUNK;
    for (ptrdiff_t l = 0; l < p.k; l += step, p.a += step + arranged * LANES)
        EACH(s, columns) {
            ptrdiff_t at = (first + s * apart) * p.k + l;
            __builtin_prefetch(address(w, format, at) + AHEAD, 0, 2);
            if (arranged) add_fields(sums[s], p.a, p.lda, rows, w, format, at);
            else add_chunk(sums[s], p.a, p.lda, rows, w, format, at);
        }
    EACH(r, rows) EACH(s, columns) p.c[r * p.ldc + s * apart] = total(sums[s][r]);
}

TILE void weight_dots_as(Product p, const Matrix *w, int format, int arranged, ptrdiff_t first) {
    ptrdiff_t apart = p.n / DOT_COLUMNS;
    for (ptrdiff_t j = 0; j < apart; j++)
        for (ptrdiff_t i = 0; i < p.m; i += DOT_ROWS) {
            Product t = p;
            t.a += i * p.lda, t.c += i * p.ldc + j;
            EACH(r, DOT_ROWS) if (MIN(p.m - i, DOT_ROWS) == r + 1)
                weight_dot_tile(t, w, format, arranged, first + j, apart, r + 1, DOT_COLUMNS);
        }
    for (ptrdiff_t j = apart * DOT_COLUMNS; j < p.n; j++)
        for (ptrdiff_t i = 0; i < p.m; i++) {
            Product t = p;
            t.a += i * p.lda, t.c += i * p.ldc + j;
            weight_dot_tile(t, w, format, arranged, first + j, 0, 1, 1);
        }
    for (ptrdiff_t j = 0; format == NARROW && j < p.n; j++)
        EACH_ESCAPE(each, w, first + j)
            for (ptrdiff_t i = 0; i < p.m; i++) p.c[i * p.ldc + j] += each->weight * p.a[i * p.lda + each->input];
}

/* Returns 0 if the weight's groups are too small for it, or there is no memory. */
TILE int dots_by_fields(Product p, const Matrix *w, int format, ptrdiff_t first) {
    int fields = fields_of(format);
    ptrdiff_t pitch = p.k + p.k / fields;
    float *arranged = fields * LANES <= 1 << w->group_bits ? scratch(p.m * pitch) : NULL;
    if (!arranged) return 0;
    for (ptrdiff_t i = 0; i < p.m; i++) arrange(p.a + i * p.lda, p.k, fields, (vec *)(arranged + i * pitch));
    p.a = arranged, p.lda = pitch;
    weight_dots_as(p, w, format, 1, first);
    free(arranged);
    return 1;
}

KERNEL void weight_dots(Product p, const Matrix *w, ptrdiff_t first) {
    if (w->format == BITS8 && dots_by_fields(p, w, BITS8, first)) return;
    if (w->format == BITS4 && dots_by_fields(p, w, BITS4, first)) return;
    FOR_FORMAT(w, weight_dots_as(p, w, format, 0, first));
}
