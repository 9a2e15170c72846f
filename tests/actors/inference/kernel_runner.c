/* Runs the kernels on each case that test_neon.py sends, and writes their results. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "product.h"

const char *afterturn_start(void *fallback, int threads);
void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float, float *, int);

static float *received(ptrdiff_t count) {
    float *values = scratch(count);
    if (fread(values, sizeof(float), count, stdin) != (size_t)count) exit(1);
    return values;
}

static void send(const float *values, ptrdiff_t count) { fwrite(values, sizeof(float), count, stdout); }

int main(void) {
    fputs(afterturn_start(NULL, 2), stderr);
    for (int64_t sizes[2]; fread(sizes, sizeof sizes, 1, stdin);) {
        const Matrix *w = (const Matrix *)received(sizes[1]);
        ptrdiff_t m = sizes[0], n = w->outputs, k = w->inputs, few = MIN(m, 40);
        float *x = received(m * k), *y = scratch(m * n), *z = scratch(m * k), *square = scratch(few * few);
        matrix_forward((Product){m, n, k, x, NULL, y, k, 0, n}, w);
        send(y, m * n);
        matrix_backward((Product){m, k, n, y, NULL, z, n, 0, k}, w);
        send(z, m * k);
        cblas_sgemm(101, 111, 112, few, few, k, 1, x, k, x, k, 0, square, few);
        cblas_sgemm(101, 111, 111, few, k, few, 1, square, few, x, k, 0, z, k);
        send(z, few * k);
        kernels->sigmoid(memcpy(z, x, k * sizeof(float)), k - 1);
        send(z, k - 1);
        kernels->softmax(memcpy(z, x, k * sizeof(float)), k - 1);
        send(z, k - 1);
        kernels->norm(z, x, x + 1, k - 1, 1e-5f);
        send(z, k - 1);
    }
    return 0;
}
