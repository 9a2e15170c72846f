/* Shares a product with a stored weight among the threads. Each output is one thread's whole sum, so
 * the result does not depend on how many there are. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "product.h"

#define MIN_SHARED 65536  /* weights worth a second thread */
#define MAX_SUMS 65536    /* floats of c that weight_plain() can keep in the second cache */

typedef struct {
    Product p;
    const Matrix *w;
    void (*kernel)(Product, const Matrix *, ptrdiff_t);
    ptrdiff_t span;
} Job;

/* Random, so that no array of numbers can pass for a Matrix. */
static uint64_t key[2];

EXPORT void afterturn_set_key(uint64_t first, uint64_t second) { key[0] = first, key[1] = second; }

EXPORT void afterturn_rows(const Matrix *w, const int64_t *rows, float *into, int count) {
    for (ptrdiff_t i = 0; i < count; i++) kernels->widen(w, rows[i], 0, w->inputs, into + i * w->inputs);
}

static void task(const void *arg, int index) {
    const Job *job = arg;
    Product p = job->p;
    ptrdiff_t first = index * job->span;
    p.n = MIN(p.n - first, job->span);
    p.c += first;
    job->kernel(p, job->w, first);
}

static void run(Job job) { pool_run(task, &job, CEIL_DIV(job.p.n, job.span)); }

/* Columns for each task, in whole units, if each thread is to have so many tasks. */
static ptrdiff_t share(Product p, ptrdiff_t tasks, ptrdiff_t unit) {
    ptrdiff_t count = threads > 1 && p.n * p.k >= MIN_SHARED ? tasks * threads : 1;
    return CEIL_DIV(p.n, count * unit) * unit;
}

/* The next rows to take: all that are left, or an even part of them in whole panels. */
static Product some_rows(Product p, ptrdiff_t done) {
    ptrdiff_t left = p.m - done, parts = CEIL_DIV(left, MAX_ROWS);
    p.m = MIN(left, CEIL_DIV(left, parts * 48) * 48);
    p.a += done * p.lda, p.c += done * p.ldc;
    return p;
}

void matrix_forward(Product p, const Matrix *w) {
    float *packed = p.m > MAX_DOT_ROWS ? scratch((MIN(p.m, MAX_ROWS) + kernels->lanes) * p.k) : NULL;
    if (!packed) {
        run((Job){p, w, kernels->weight_dots, share(p, 2, 16)});
        return;
    }
    for (ptrdiff_t done = 0; done < p.m;) {
        Product part = some_rows(p, done);
        kernels->pack(part, packed);
        part.a = packed;
        run((Job){part, w, kernels->weight_packed, MIN(share(p, 4, 24), MAX_SPAN)});
        done += part.m;
    }
    free(packed);
}

/* Columns for each task on the way back, so that their sums stay in the cache. */
static ptrdiff_t strips(Product p, ptrdiff_t unit) {
    return MIN(share(p, CEIL_DIV(p.m * p.n, MAX_SUMS * threads), unit), CEIL_DIV(MAX_SUMS, p.m * unit) * unit);
}

void matrix_backward(Product p, const Matrix *w) {
    for (ptrdiff_t done = 0; done < p.m;) {
        Product part = some_rows(p, done);
        run((Job){part, w, kernels->weight_plain, strips(part, STRIP)});
        done += part.m;
    }
}

int matrix_rounded(Product p, const Matrix *w, int backward) {
    float *packed = scratch(MIN(p.m, MAX_ROWS) * (p.k + CHUNK) / 2);
    if (!packed) return 0;
    for (ptrdiff_t done = 0; done < p.m;) {
        Product part = some_rows(p, done);
        rounding->pack(part, packed);
        part.a = packed;
        run(backward ? (Job){part, w, rounding->backward, strips(part, 2 * CHUNK)}
                     : (Job){part, w, rounding->forward, share(p, p.m > MAX_DOT_ROWS ? 4 : 2, 16)});
        done += part.m;
    }
    free(packed);
    return 1;
}

int matrix_intercept(Product p, int a_transposed, int b_transposed) {
    if (p.n < 4 || p.k < 4 || !key[0] || memcmp(p.b, key, sizeof key)) return 0;
    float *rows = a_transposed ? scratch(p.m * p.k) : NULL;
    if (a_transposed && !rows) { /* BLAS has no way to fail, and what is not finite is caught */
        for (ptrdiff_t i = 0; i < p.m * p.n; i++) p.c[i / p.n * p.ldc + i % p.n] = NAN;
        return 1;
    }
    if (rows) {
        for (ptrdiff_t i = 0; i < p.m; i++)
            for (ptrdiff_t l = 0; l < p.k; l++) rows[i * p.k + l] = p.a[l * p.lda + i];
        p.a = rows, p.lda = p.k;
    }
    (b_transposed ? matrix_backward : matrix_forward)(p, (const Matrix *)p.b);
    free(rows);
    return 1;
}
