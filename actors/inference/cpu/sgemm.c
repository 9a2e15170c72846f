/* The cblas_sgemm that MLX calls. pip's OpenBLAS exports it under another name. */
typedef void sgemm_fn(int, int, int, int, int, int, float, const float *, int, const float *, int,
                      float, float *, int);
static sgemm_fn *openblas;

__attribute__((visibility("default"))) const char *afterturn_start(sgemm_fn *fallback, int threads) {
    (void)threads;
    openblas = fallback;
    return "";
}

__attribute__((visibility("default"))) void cblas_sgemm(int order, int ta, int tb, int m, int n, int k,
    float alpha, const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    openblas(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
