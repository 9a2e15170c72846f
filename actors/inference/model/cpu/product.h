/* One row-major product, c = a @ b or a @ b.T, and the kernels that compute parts of it. */
#pragma once
#include <stddef.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

typedef struct {
    ptrdiff_t m, n, k;
    const float *a, *b;
    float *c;
    ptrdiff_t lda, ldb, ldc;
} Product;

typedef struct {
    const char *name;
    int lanes; /* floats in a vector */
    /* c = a @ b.T, for very few rows. k is a multiple of lanes. */
    void (*dots)(Product);
    /* c = a @ b.T, with `a` as pack() left it, in m * k floats with m rounded up to lanes. */
    void (*packed)(Product);
    void (*pack)(Product, float *into);
    /* c = a @ b. n is a multiple of lanes. */
    void (*plain)(Product);
    /* Of one row, in place. */
    void (*sigmoid)(float *, ptrdiff_t), (*softmax)(float *, ptrdiff_t);
} Kernels;

extern const Kernels avx2_kernels, avx512_kernels;
