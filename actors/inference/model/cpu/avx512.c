/* The kernels for 32 registers of 16 floats. */
#ifdef __x86_64__
#define LANES 16
#define ROWS 8
#define TARGET "avx512f,fma"
#include "kernels.h"
#include "rows.h"

const Kernels avx512_kernels = {"AVX-512", LANES, dots, packed, pack, plain, sigmoid, softmax};
#endif
