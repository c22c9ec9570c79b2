#include <hip/hip_runtime.h>

extern "C" __global__ void clamp_to(float *x, float low, float high, unsigned n)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = fminf(fmaxf(x[i], low), high);
}
