// The header that every unit of tests/bench/units starts with. Parsing it is most of a unit's compile time.
#pragma once

#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfloat>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

constexpr int BLOCK = 256;

enum class Type { f32, f16 };

struct Tensor {
    Type type;
    std::array<int, 2> shape;
    void *data;
    std::string name;

    int size() const
    {
        return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<int>());
    }
};

class Pool
{
  public:
    void *take(size_t size)
    {
        std::lock_guard<std::mutex> guard(lock);
        auto found = spare.lower_bound(size);
        if (found == spare.end())
            return grow(size);
        void *block = found->second;
        sizes[block] = found->first;
        spare.erase(found);
        return block;
    }

    void give_back(void *block)
    {
        std::lock_guard<std::mutex> guard(lock);
        spare.emplace(sizes.at(block), block);
    }

  private:
    void *grow(size_t size);

    std::mutex lock;
    std::multimap<size_t, void *> spare;
    std::unordered_map<void *, size_t> sizes;
};

struct Context {
    hipStream_t stream;
    std::vector<std::unique_ptr<Pool>> pools;
    std::unordered_map<std::string, std::chrono::nanoseconds> times;
    std::optional<std::function<void(const Tensor &)>> observer;
    std::atomic<long> launches;

    Pool &pool(size_t device)
    {
        while (pools.size() <= device)
            pools.push_back(std::make_unique<Pool>());
        return *pools[device];
    }

    std::string profile() const
    {
        std::vector<std::pair<std::string, std::chrono::nanoseconds>> rows(times.begin(), times.end());
        std::sort(rows.begin(), rows.end(), [](const auto &a, const auto &b) { return a.second > b.second; });
        std::ostringstream text;
        for (const auto &row : rows)
            text << row.first << ' ' << row.second.count() << '\n';
        return text.str();
    }
};

[[noreturn]] void fail(const char *what, const char *file, int line);

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

inline int blocks_for(int size)
{
    return (size + BLOCK - 1) / BLOCK;
}

static __device__ __forceinline__ float load(const float *from)
{
    return *from;
}
static __device__ __forceinline__ float load(const __half *from)
{
    return __half2float(*from);
}
static __device__ __forceinline__ void store(float *to, float value)
{
    *to = value;
}
static __device__ __forceinline__ void store(__half *to, float value)
{
    *to = __float2half(value);
}

template <typename Combine> static __device__ float reduce_block(float value, Combine combine)
{
    __shared__ float values[BLOCK];
    values[threadIdx.x] = value;
    for (unsigned step = BLOCK / 2; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step)
            values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + step]);
    }
    __syncthreads();
    return values[0];
}
