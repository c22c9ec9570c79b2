#include <hip/hip_runtime.h>

static __device__ unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n)
{
    unsigned i = thread_index();
    if (i < n)
        y[i] += a * x[i];
}

extern "C" __global__ void leaky_relu(float *x, unsigned n)
{
    unsigned i = thread_index();
    if (i < n && x[i] < 0)
        x[i] *= 0.01f;
}

extern "C" __global__ void histogram(const unsigned char *bytes, unsigned *counts, unsigned n)
{
    unsigned i = thread_index();
    if (i < n)
        atomicAdd(&counts[bytes[i]], 1u);
}
