/* The cblas_sgemm that MLX calls. It cuts a product into tasks for the pool, and gives each to a
 * few-row kernel or to OpenBLAS, which runs with no threads of its own. */
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "product.h"

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };

#define MAX_ROW_VECTORS 12  /* above this many vectors of rows, OpenBLAS's packing of the weight does */
#define MIN_SHARED 65536    /* floats of weight, or 8 times the multiplications, worth a second thread */
#define TASK_FLOATS 32768   /* floats of weight in one task of a few-row kernel */

/* Values of alpha that ask for a function of each row of c. See exponentials.py. */
#define SIGMOID -0x1p-100f
#define SOFTMAX -0x1p-101f
#define CAUSAL_SOFTMAX -0x1p-102f

typedef void sgemm_fn(int order, int ta, int tb, int m, int n, int k, float alpha, const float *a, int lda,
                      const float *b, int ldb, float beta, float *c, int ldc);

typedef struct {
    Product p;
    int ta, tb;
    float alpha, beta;
    void (*kernel)(Product); /* NULL for OpenBLAS */
    ptrdiff_t span;          /* columns, or depth, in one task */
    float *partial;          /* one m by n sum for each task but the first */
} Job;

static sgemm_fn *openblas;
const Kernels *kernels;
const Rounding *rounding;
int threads = 1;

/* Picks the best kernels of at most `max_lanes` that this CPU runs, and returns their name. */
EXPORT const char *afterturn_select(int max_lanes) {
    kernels = NULL;
#ifdef __x86_64__
    if (max_lanes >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        kernels = &avx2_kernels;
    if (max_lanes >= 16 && __builtin_cpu_supports("avx512f")) kernels = &avx512_kernels;
#elif defined(__aarch64__)
    if (max_lanes >= 4) kernels = &neon_kernels; /* every 64-bit Arm has it */
#endif
    rounding = max_lanes >= 16 ? rounding_kernels() : NULL;
    return kernels ? kernels->name : "";
}

EXPORT int afterturn_rounds(const Matrix *w) { return rounding && can_round(w->format); }

/* Whether this CPU runs the kernels that OpenBLAS calls SkylakeX. */
EXPORT int afterturn_runs_skylake(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd");
#else
    return 0;
#endif
}

EXPORT const char *afterturn_start(sgemm_fn *fallback, int thread_count) {
    openblas = fallback;
    threads = thread_count;
    pool_start(threads);
    return afterturn_select(16);
}

static void column_task(const void *arg, int index) {
    const Job *job = arg;
    Product p = job->p;
    ptrdiff_t first = index * job->span;
    p.n = MIN(p.n - first, job->span);
    p.b += job->tb == AS_IS ? first : first * p.ldb;
    p.c += first;
    if (job->kernel)
        job->kernel(p);
    else
        openblas(ROW_MAJOR, job->ta, job->tb, p.m, p.n, p.k, job->alpha, p.a, p.lda, p.b, p.ldb, job->beta,
                 p.c, p.ldc);
}

static void depth_task(const void *arg, int index) {
    const Job *job = arg;
    Product p = job->p;
    ptrdiff_t first = index * job->span;
    p.k = MIN(p.k - first, job->span);
    p.a += first;
    p.b += first * p.ldb;
    if (index > 0) p.c = job->partial + (index - 1) * p.m * p.n, p.ldc = p.n;
    job->kernel(p);
}

static int worth_sharing(Product p) {
    return threads > 1 && p.n * p.k * CEIL_DIV(p.m, 8) >= MIN_SHARED;
}

static void run_columns(Job *job, ptrdiff_t span) {
    job->span = worth_sharing(job->p) ? CEIL_DIV(span, 16) * 16 : job->p.n;
    pool_run(column_task, job, CEIL_DIV(job->p.n, job->span));
}

float *scratch(ptrdiff_t floats) { return aligned_alloc(64, (floats / 16 + 1) * 64); }

/* a @ b.T. Each task takes some rows of the weight. Like the next, returns 0 if it declines. */
static int times_transposed(Job job) {
    float *rows = NULL;
    if (job.p.m <= MAX_DOT_ROWS) {
        if (job.p.k % kernels->lanes) return 0;
        job.kernel = kernels->dots;
    } else {
        if (!(rows = scratch((job.p.m + kernels->lanes) * job.p.k))) return 0;
        kernels->pack(job.p, rows);
        job.p.a = rows;
        job.kernel = kernels->packed;
    }
    run_columns(&job, CEIL_DIV(TASK_FLOATS, job.p.k));
    free(rows);
    return 1;
}

/* a @ b. Here rows of the weight lie along the sum, so each task yields a partial sum. They are added
 * in a fixed order: the result does not depend on which thread ran what. */
static int times_plain(Job job) {
    Product p = job.p;
    if (p.n % kernels->lanes) return 0;
    ptrdiff_t wanted = worth_sharing(p) ? MIN(2 * threads, CEIL_DIV(p.k, 128)) : 1;
    job.span = CEIL_DIV(p.k, 32 * wanted) * 32;
    job.kernel = kernels->plain;
    int tasks = CEIL_DIV(p.k, job.span);
    if (tasks > 1 && !(job.partial = scratch((tasks - 1) * p.m * p.n))) return 0;
    pool_run(depth_task, &job, tasks);
    for (ptrdiff_t i = 0; i < p.m; i++)
        for (ptrdiff_t t = 0; t < tasks - 1; t++)
            for (ptrdiff_t j = 0; j < p.n; j++) p.c[i * p.ldc + j] += job.partial[(t * p.m + i) * p.n + j];
    free(job.partial);
    return 1;
}

static void row_task(const void *arg, int index) {
    const Job *job = arg;
    Product p = job->p;
    ptrdiff_t queries = job->beta;
    for (ptrdiff_t i = index * job->span; i < MIN(p.m, (index + 1) * job->span); i++) {
        float *row = p.c + i * p.ldc;
        ptrdiff_t seen = job->alpha == CAUSAL_SOFTMAX ? p.n - queries + 1 + i % queries : p.n;
        (job->alpha == SIGMOID ? kernels->sigmoid : kernels->softmax)(row, seen);
        memset(row + seen, 0, (p.n - seen) * sizeof(float));
    }
}

EXPORT void cblas_sgemm(int order, int ta, int tb, int m, int n, int k, float alpha, const float *a, int lda,
                        const float *b, int ldb, float beta, float *c, int ldc) {
    if (order != ROW_MAJOR || m <= 0 || n <= 0 || k <= 0) {
        openblas(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
        return;
    }
    Job job = {.p = {m, n, k, a, b, c, lda, ldb, ldc}, .ta = ta, .tb = tb, .alpha = alpha, .beta = beta};
    if (kernels && matrix_intercept(job.p, ta == TRANSPOSED, tb == TRANSPOSED)) return;
    if (kernels && k == 1 && (alpha == SIGMOID || alpha == SOFTMAX || alpha == CAUSAL_SOFTMAX)) {
        job.span = CEIL_DIV(TASK_FLOATS, n);
        pool_run(row_task, &job, CEIL_DIV(m, job.span));
        return;
    }
    if (kernels && m <= MAX_ROW_VECTORS * kernels->lanes && ta == AS_IS && alpha == 1 && beta == 0) {
        if (tb == TRANSPOSED && times_transposed(job)) return;
        if (tb == AS_IS && times_plain(job)) return;
    }
    run_columns(&job, CEIL_DIV(n, threads));
}

EXPORT void afterturn_project(const float *a, const float *b, float *c, int m, int n, int k) {
    cblas_sgemm(ROW_MAJOR, AS_IS, TRANSPOSED, m, n, k, 1, a, k, b, k, 0, c, n);
}
