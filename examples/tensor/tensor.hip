// Like most GPU libraries, this one compiles each kernel for several types and tile sizes, and picks one per
// call. That is what makes a single file slow to build.
#include "tensor.h"

#include <cmath>

namespace tensor
{

constexpr int threads = 256, side = 16; // side x side threads in two dimensions

static unsigned blocks(int count, int per_block)
{
    return (count + per_block - 1) / per_block;
}

// Copies Depth x Width values to shared memory, with zeros beyond the matrix.
template <bool DepthIsRow, int Depth, int Width, typename T>
__device__ void load_tile(T (&tile)[Depth][Width], const T *matrix, int depth0, int depths, int x0, int width)
{
#pragma unroll
    for (int step = 0; step < Depth * Width / threads; step++) {
        int i = step * threads + threadIdx.y * side + threadIdx.x;
        int d = DepthIsRow ? i / Width : i % Depth, x = DepthIsRow ? i % Width : i / Depth;
        size_t at = DepthIsRow ? size_t(depth0 + d) * width + x0 + x : size_t(x0 + x) * depths + depth0 + d;
        tile[d][x] = depth0 + d < depths && x0 + x < width ? matrix[at] : T(0);
    }
}

// Each thread keeps Rows x Columns results in registers.
template <typename T, int Rows, int Columns, bool TransposeA, bool TransposeB>
__global__ __launch_bounds__(threads) void gemm_kernel(Gemm<T> p)
{
    constexpr int depth = 16;
    __shared__ T a[depth][Rows * side], b[depth][Columns * side];
    int row0 = blockIdx.y * Rows * side, column0 = blockIdx.x * Columns * side;
    T sum[Rows][Columns] = {};
    for (int k0 = 0; k0 < p.k; k0 += depth) {
        load_tile<TransposeA>(a, p.a, k0, p.k, row0, p.m);
        load_tile<!TransposeB>(b, p.b, k0, p.k, column0, p.n);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < depth; k++)
#pragma unroll
            for (int i = 0; i < Rows; i++)
#pragma unroll
                for (int j = 0; j < Columns; j++)
                    sum[i][j] += a[k][i * side + threadIdx.y] * b[k][j * side + threadIdx.x];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < Rows; i++)
#pragma unroll
        for (int j = 0; j < Columns; j++) {
            int row = row0 + i * side + threadIdx.y, column = column0 + j * side + threadIdx.x;
            if (row < p.m && column < p.n) {
                T &c = p.c[size_t(row) * p.n + column];
                c = p.alpha * sum[i][j] + (p.beta == 0 ? T(0) : p.beta * c);
            }
        }
}

template <int Rows, int Columns, typename T>
static hipError_t launch_gemm(const Gemm<T> &p, hipStream_t stream)
{
    dim3 grid(blocks(p.n, Columns * side), blocks(p.m, Rows * side)), block(side, side);
    if (p.transpose_a && p.transpose_b)
        gemm_kernel<T, Rows, Columns, true, true><<<grid, block, 0, stream>>>(p);
    else if (p.transpose_a)
        gemm_kernel<T, Rows, Columns, true, false><<<grid, block, 0, stream>>>(p);
    else if (p.transpose_b)
        gemm_kernel<T, Rows, Columns, false, true><<<grid, block, 0, stream>>>(p);
    else
        gemm_kernel<T, Rows, Columns, false, false><<<grid, block, 0, stream>>>(p);
    return hipGetLastError();
}

template <typename T> hipError_t gemm(const Gemm<T> &p, hipStream_t stream)
{
    if (p.m >= 1024 && p.n >= 1024)
        return launch_gemm<8, 8>(p, stream);
    if (p.m >= 256 && p.n >= 1024)
        return launch_gemm<4, 8>(p, stream);
    if (p.m >= 1024 && p.n >= 256)
        return launch_gemm<8, 4>(p, stream);
    if (p.m >= 256 && p.n >= 256)
        return launch_gemm<4, 4>(p, stream);
    return launch_gemm<2, 2>(p, stream);
}

template <typename T, int Radius>
__global__ __launch_bounds__(threads) void filter_kernel(const T *image, const T *weights, T *out, int width,
                                                         int height)
{
    constexpr int span = side + 2 * Radius, taps = 2 * Radius + 1;
    __shared__ T tile[span][span];
    int x0 = blockIdx.x * side, y0 = blockIdx.y * side;
    for (int i = threadIdx.y * side + threadIdx.x; i < span * span; i += threads) {
        int x = min(max(x0 + i % span - Radius, 0), width - 1);
        int y = min(max(y0 + i / span - Radius, 0), height - 1);
        tile[i / span][i % span] = image[size_t(y) * width + x];
    }
    __syncthreads();
    T sum = 0;
#pragma unroll
    for (int i = 0; i < taps * taps; i++)
        sum += weights[i] * tile[threadIdx.y + i / taps][threadIdx.x + i % taps];
    int x = x0 + threadIdx.x, y = y0 + threadIdx.y;
    if (x < width && y < height)
        out[size_t(y) * width + x] = sum;
}

template <typename T>
hipError_t filter(const T *image, const T *weights, T *out, int width, int height, int radius,
                  hipStream_t stream)
{
    void (*const kernels[])(const T *, const T *, T *, int, int) = { filter_kernel<T, 1>, filter_kernel<T, 2>,
                                                                     filter_kernel<T, 3>,
                                                                     filter_kernel<T, 4> };
    if (radius < 1 || radius > 4)
        return hipErrorInvalidValue;
    dim3 grid(blocks(width, side), blocks(height, side)), block(side, side);
    kernels[radius - 1]<<<grid, block, 0, stream>>>(image, weights, out, width, height);
    return hipGetLastError();
}

// Gives every thread of the block the combination of all their values.
template <typename T, typename Combine> __device__ T reduce(T value, T (&scratch)[threads], Combine combine)
{
    scratch[threadIdx.x] = value;
    __syncthreads();
#pragma unroll
    for (unsigned half = threads / 2; half > 0; half /= 2) {
        if (threadIdx.x < half)
            scratch[threadIdx.x] = combine(scratch[threadIdx.x], scratch[threadIdx.x + half]);
        __syncthreads();
    }
    value = scratch[0];
    __syncthreads();
    return value;
}

template <typename T, int Items>
__global__ __launch_bounds__(threads) void softmax_kernel(T *rows, int length)
{
    __shared__ T scratch[threads];
    T *row = rows + size_t(blockIdx.x) * length, values[Items], top = -INFINITY, sum = 0;
#pragma unroll
    for (int i = 0; i < Items; i++) {
        int at = i * threads + threadIdx.x;
        values[i] = at < length ? row[at] : T(-INFINITY);
        top = fmax(top, values[i]);
    }
    top = reduce(top, scratch, [](T a, T b) { return fmax(a, b); });
#pragma unroll
    for (int i = 0; i < Items; i++)
        sum += values[i] = exp(values[i] - top);
    sum = reduce(sum, scratch, [](T a, T b) { return a + b; });
#pragma unroll
    for (int i = 0; i < Items; i++)
        if (int at = i * threads + threadIdx.x; at < length)
            row[at] = values[i] / sum;
}

template <typename T> hipError_t softmax(T *rows, int count, int length, hipStream_t stream)
{
    if (length <= threads)
        softmax_kernel<T, 1><<<count, threads, 0, stream>>>(rows, length);
    else if (length <= 4 * threads)
        softmax_kernel<T, 4><<<count, threads, 0, stream>>>(rows, length);
    else if (length <= 16 * threads)
        softmax_kernel<T, 16><<<count, threads, 0, stream>>>(rows, length);
    else
        return hipErrorInvalidValue;
    return hipGetLastError();
}

// A bitonic sorting network over 2^Levels values in shared memory.
template <typename T, int Levels> __global__ __launch_bounds__(threads) void sort_kernel(T *rows, int length)
{
    constexpr int size = 1 << Levels;
    __shared__ T keys[size];
    T *row = rows + size_t(blockIdx.x) * length;
    for (int i = threadIdx.x; i < size; i += threads)
        keys[i] = i < length ? row[i] : T(INFINITY);
    __syncthreads();
#pragma unroll
    for (int level = 1; level <= Levels; level++)
        for (int stride = 1 << (level - 1); stride > 0; stride /= 2) {
#pragma unroll
            for (int step = 0; step < size / 2 / threads; step++) {
                int pair = step * threads + threadIdx.x, low = 2 * pair - (pair & (stride - 1));
                T a = keys[low], b = keys[low + stride];
                bool swap = (a > b) == ((low >> level & 1) == 0);
                keys[low] = swap ? b : a;
                keys[low + stride] = swap ? a : b;
            }
            __syncthreads();
        }
    for (int i = threadIdx.x; i < length; i += threads)
        row[i] = keys[i];
}

template <typename T> hipError_t sort_rows(T *rows, int count, int length, hipStream_t stream)
{
    if (length <= 512)
        sort_kernel<T, 9><<<count, threads, 0, stream>>>(rows, length);
    else if (length <= 2048)
        sort_kernel<T, 11><<<count, threads, 0, stream>>>(rows, length);
    else
        return hipErrorInvalidValue;
    return hipGetLastError();
}

__global__ void leaky_relu_kernel(float *values, int count)
{
    const float leak = 0.01f; // examples/quickstart edits this line in its copy
    int i = blockIdx.x * threads + threadIdx.x;
    if (i < count && values[i] < 0)
        values[i] *= leak;
}

hipError_t leaky_relu(float *values, int count, hipStream_t stream)
{
    leaky_relu_kernel<<<blocks(count, threads), threads, 0, stream>>>(values, count);
    return hipGetLastError();
}

#define INSTANTIATE(T)                                                                 \
    template hipError_t gemm(const Gemm<T> &, hipStream_t);                            \
    template hipError_t filter(const T *, const T *, T *, int, int, int, hipStream_t); \
    template hipError_t softmax(T *, int, int, hipStream_t);                           \
    template hipError_t sort_rows(T *, int, int, hipStream_t);

INSTANTIATE(float)
INSTANTIATE(double)

} // namespace tensor
