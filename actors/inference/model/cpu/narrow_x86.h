/* As bfloat16, the first or the `later` 16 weights of a NARROW chunk. The even ones are the first 8. */
TILE __m256i narrow_words(const Matrix *w, const char *chunk, int later) {
    __m256i low = _mm256_loadu_si256((const void *)chunk);
    __m256i codes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(chunk + CHUNK)));
    codes = _mm256_srlv_epi32(codes, _mm256_setr_epi32(0, 0, 0, 0, 4, 4, 4, 4)) & _mm256_set1_epi8(15);
    __m256i high = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)w->high)), codes);
    return later ? _mm256_unpackhi_epi8(low, high) : _mm256_unpacklo_epi8(low, high);
}

TILE __m256i even_words(__m256i words) { return _mm256_slli_epi32(words, 16); }
TILE __m256i odd_words(__m256i words) { return words & _mm256_set1_epi32(-65536); }
