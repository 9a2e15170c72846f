/* One row-major product, c = a @ b or a @ b.T, and the kernels that compute parts of it. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

/* Called with constant sizes, so that loops unroll and the sums stay in registers. */
#define TILE KERNEL inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

typedef struct {
    ptrdiff_t m, n, k;
    const float *a, *b;
    float *c;
    ptrdiff_t lda, ldb, ldc;
} Product;

/* NARROW is bfloat16 in 12 bits: see narrow.c. */
enum { FLOAT32, BFLOAT16, FLOAT16, BITS8, BITS4, NARROW, FORMATS };

/* The 64 bytes in front of a weight, which has a row for each output. weights.py writes them. */
typedef struct {
    uint64_t key[2];
    int64_t format, outputs, inputs; /* inputs is a multiple of CHUNK */
    union {
        /* If quantized: log2 of a group's size, and how far the groups' floats lie from this header. */
        struct { int64_t group_bits, scales, biases; };
        uint8_t high[16]; /* if NARROW: the byte that each code stands for */
    };
} Matrix;

/* A weight of a NARROW matrix that has no code. */
typedef struct {
    int32_t input;
    float weight;
} Escape;

static inline ptrdiff_t bytes(int format, ptrdiff_t count) {
    if (format == NARROW) return count + (count >> 1);
    return format == FLOAT32 ? 4 * count : format == BITS8 ? count : format == BITS4 ? count >> 1 : 2 * count;
}

/* `at` counts weights, row after row. */
static inline const char *address(const Matrix *w, int format, ptrdiff_t at) {
    return (const char *)(w + 1) + bytes(format, at);
}

/* After a NARROW matrix come the index of each row's first escape, their count, and the escapes. */
static inline const int32_t *first_escapes(const Matrix *w) {
    return (const int32_t *)address(w, NARROW, w->outputs * w->inputs);
}

static inline const Escape *escapes(const Matrix *w) { return (const Escape *)(first_escapes(w) + w->outputs + 1); }

static inline float of_group(const Matrix *w, int64_t floats, ptrdiff_t at) {
    return ((const float *)((const char *)w + floats))[at >> w->group_bits];
}

/* The other formats have more precision than bfloat16. */
static inline int can_round(int format) { return format == BFLOAT16 || format == BITS8 || format == BITS4; }

#define MAX_DOT_ROWS 8 /* above this, packing the rows pays for itself */
#define CHUNK 32     /* weights that are widened together, and the smallest group */
#define MAX_ROWS 192 /* of `a` in one call of a weight's kernel */
#define MAX_SPAN 96  /* outputs in one call of weight_packed() */
#define STRIP 96     /* inputs that weight_plain() widens side by side */

typedef struct {
    const char *name;
    int lanes; /* floats in a vector */
    /* c = a @ b.T, for very few rows. k is a multiple of lanes. */
    void (*dots)(Product);
    /* c = a @ b.T, with `a` as pack() left it, in m * k floats with m rounded up to lanes. */
    void (*packed)(Product);
    void (*pack)(Product, float *into);
    /* c = a @ b, and c += a @ b. n is a multiple of lanes. */
    void (*plain)(Product), (*add_plain)(Product);
    /* Of one row, in place. */
    void (*sigmoid)(float *, ptrdiff_t), (*softmax)(float *, ptrdiff_t);
    /* As dots, packed and plain, with the n columns from `first` on of a weight in the place of b. */
    void (*weight_dots)(Product, const Matrix *, ptrdiff_t first);
    void (*weight_packed)(Product, const Matrix *, ptrdiff_t first);
    void (*weight_plain)(Product, const Matrix *, ptrdiff_t first);
    void (*widen)(const Matrix *, ptrdiff_t row, ptrdiff_t first, ptrdiff_t count, float *into);
    float (*dot)(const float *x, const float *y, ptrdiff_t n);
    /* to = x / sqrt(mean(x * x) + epsilon) * gain, where gain may be NULL. */
    void (*norm)(float *to, const float *x, const float *gain, ptrdiff_t n, float epsilon);
    /* to = x * y, and to = x + scale * y. */
    void (*multiply)(float *to, const float *x, const float *y, ptrdiff_t n);
    void (*add)(float *to, const float *x, const float *y, ptrdiff_t n, float scale);
} Kernels;

#define KERNELS(name)                                                                               \
    {name, LANES, dots, packed, pack, plain, add_plain, sigmoid, softmax, weight_dots, weight_packed, \
     weight_plain, widen, dot, norm, multiply, add}

extern const Kernels avx2_kernels, avx512_kernels, neon_kernels;

/* As weight_packed and weight_plain, in bfloat16. Both take `a` as this pack() left it. */
typedef struct {
    void (*pack)(Product, float *into);
    void (*forward)(Product, const Matrix *, ptrdiff_t first);
    void (*backward)(Product, const Matrix *, ptrdiff_t first);
} Rounding;

/* bfloat16.c: NULL where the compiler or the CPU has none that are faster. */
const Rounding *rounding_kernels(void);

/* sgemm.c: those in use, or NULL, and memory that is aligned for them. */
extern const Kernels *kernels;
extern const Rounding *rounding;
extern int threads;
float *scratch(ptrdiff_t floats);

/* matrix.c: c = a @ weight.T, which is a layer's product, and c = a @ weight, which is its gradient. */
void matrix_forward(Product, const Matrix *);
void matrix_backward(Product, const Matrix *);
/* Either of them in bfloat16. Returns 0 if it ran out of memory. */
int matrix_rounded(Product, const Matrix *, int backward);
/* Computes the product and returns 1, if `b` is in truth a Matrix. */
int matrix_intercept(Product, int a_transposed, int b_transposed);
