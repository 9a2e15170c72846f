/* The kernels for 16 registers of 8 floats. */
#ifdef __x86_64__
#define LANES 8
#define ROWS 4
#define TARGET "avx2,fma"
#include "kernels.h"
#include "rows.h"

const Kernels avx2_kernels = {"AVX2", LANES, dots, packed, pack, plain, sigmoid, softmax};
#endif
