// A small library of dense kernels. Matrices are in row order, and all pointers are device pointers.
// Templates exist for float and double. Each call returns the result of the launch, and does not wait.
#pragma once

#include <hip/hip_runtime.h>

namespace tensor
{

// c (m x n) = alpha * a (m x k) * b (k x n) + beta * c. A transposed input is stored the other way round.
template <typename T> struct Gemm {
    const T *a, *b;
    T *c;
    int m, n, k;
    T alpha, beta;
    bool transpose_a, transpose_b;
};
template <typename T> hipError_t gemm(const Gemm<T> &problem, hipStream_t stream);

// Correlates an image with a square filter of radius 1 to 4. Edge pixels repeat.
template <typename T>
hipError_t filter(const T *image, const T *weights, T *out, int width, int height, int radius,
                  hipStream_t stream);

// Replaces each row, of up to 4096 values, by its softmax.
template <typename T> hipError_t softmax(T *rows, int count, int length, hipStream_t stream);

// Sorts each row, of up to 2048 values.
template <typename T> hipError_t sort_rows(T *rows, int count, int length, hipStream_t stream);

hipError_t leaky_relu(float *values, int count, hipStream_t stream);

} // namespace tensor
