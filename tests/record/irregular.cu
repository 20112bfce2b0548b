// Kernels of the kinds that whole applications have, each beside the change that hotwarp advises.
// `irregular NAME...` runs those as they are; `irregular --time` times every one before and after its change.
// It is built with -rdc, beside itself with -DHELPERS, or as one whole with -DWHOLE.
__device__ float pull(float position, float anchor);

#if defined(HELPERS) || defined(WHOLE)
__device__ float pull(float position, float anchor) { return 0.99F * position + 0.01F * anchor; }
#endif

#ifndef HELPERS
#include <algorithm>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <functional>
#include <random>
#include <string>
#include <vector>

constexpr int kBlock = 256, kItems = 1 << 21, kTables = 800, kPoints = 4096, kSide = 48, kLongList = 64;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A key's top byte is a kind, which says how many tables to search for the rest.
__global__ void look_up(const unsigned* keys, const int* counts, const float* tables, float* out) {
  const unsigned key = keys[thread_index()];
  const float wanted = static_cast<float>(key & 0xFFFFFFU);
  float sum = 0;
  for (int table = 0; table < counts[key >> 24U]; ++table) {
    const float* points = tables + table * kPoints;
    int low = 0;
    for (int high = kPoints - 1; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (points[middle] > wanted) high = middle;
      if (points[middle] <= wanted) low = middle;
    }
    sum += points[low];
  }
  out[thread_index()] = sum;
}

__global__ void sum_lists(const int* starts, const int* members, const float* values, float* out, int longest) {
  const int first = starts[thread_index()], end = starts[thread_index() + 1];
  if (end - first > longest) return;
  float sum = 0;
  for (int at = first; at < end; ++at) sum += values[members[at]];
  out[thread_index()] = sum;
}

__global__ void sum_long_lists(const int* lists, const int* starts, const int* members, const float* values,
                               float* out) {
  const int list = lists[blockIdx.x];
  float sum = 0;
  for (int at = starts[list] + threadIdx.x; at < starts[list + 1]; at += blockDim.x) sum += values[members[at]];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0U, sum, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(out + list, sum);
}

// Blocks of 8 by 8, each of which couples eight unknowns.
__global__ void apply_by_entry(const float* entries, const int* firsts, const float* x, float* y) {
  const int entry = thread_index(), first = firsts[entry / 64];
  float sum = entries[entry] * x[first + entry % 8];
  for (int offset = 4; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0U, sum, offset);
  if (entry % 8 == 0) atomicAdd(y + first + entry / 8 % 8, sum);
}

__global__ void apply_by_row(const float4* entries, const int* firsts, const float* x, float* y) {
  const int row = thread_index(), first = firsts[row / 8];
  float sum = 0;
  for (int half = 0; half < 2; ++half) {
    const float4 four = entries[2 * row + half];
    const float* own = x + first + 4 * half;
    sum += four.x * own[0] + four.y * own[1] + four.z * own[2] + four.w * own[3];
  }
  atomicAdd(y + first + row % 8, sum);
}

template <bool kIsOnChip>
__global__ void eliminate(float* all) {
  __shared__ float copy[kIsOnChip ? kSide * kSide : 1];
  float *own = all + blockIdx.x * kSide * kSide, *matrix = kIsOnChip ? copy : own;
  for (int row = 0; kIsOnChip && row < kSide; ++row) copy[row * kSide + threadIdx.x] = own[row * kSide + threadIdx.x];
  for (int pivot = 0; pivot < kSide; ++pivot) {
    __syncthreads();
    for (int row = 0; row < kSide; ++row) {
      if (row != pivot) matrix[row * kSide + threadIdx.x] -= 1e-3F * matrix[pivot * kSide + threadIdx.x];
    }
  }
  for (int row = 0; kIsOnChip && row < kSide; ++row) own[row * kSide + threadIdx.x] = copy[row * kSide + threadIdx.x];
}

__global__ void mean_of_corners(const int* corners, const float* values, float* out) {
  float sum = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const int node = corners[corner * kItems + thread_index()];
    sum += values[node] * values[kItems + node] + values[2 * kItems + node];
  }
  out[thread_index()] = sum / 8;
}

// The next five look like kernels that a usual change would mend, and are not.

// Each round takes the cheapest item, and that item's row changes all prices.
__global__ void pick_greedily(const float* rows, float* out) {
  __shared__ float prices[1024];
  __shared__ int best[1024];
  float price = rows[threadIdx.x];
  for (int round = 0; round < 200; ++round) {
    prices[threadIdx.x] = price, best[threadIdx.x] = threadIdx.x;
    for (int half = 512; __syncthreads(), half > 0; half /= 2) {
      if (threadIdx.x < half && prices[best[threadIdx.x + half]] < prices[best[threadIdx.x]])
        best[threadIdx.x] = best[threadIdx.x + half];
    }
    price += rows[(best[0] + round) * 1024 + threadIdx.x];
    __syncthreads();
  }
  out[threadIdx.x] = price;
}

__global__ void count_common(const int* sorted, const int* picks, float* out) {
  int a = picks[thread_index()] / 2, b = picks[kItems + thread_index()] / 2, common = 0;
  const int a_end = a + 300, b_end = b + 300;
  for (int x = sorted[a], y = sorted[b]; a < a_end && b < b_end;) {
    const int order = x - a_end * 3 - (y - b_end * 3);
    if (order <= 0) x = sorted[++a];
    if (order >= 0) y = sorted[++b];
    common += order == 0;
  }
  out[thread_index()] = static_cast<float>(common);
}

// Only the counter's result is waited for, but the doses are what queues.
__global__ void tally(const int* picks, unsigned long long* doses, int* counter, float* out) {
  const int pick = picks[thread_index()];
  atomicAdd(doses + pick % 2, pick);
  if (pick % 8 == 0) out[atomicAdd(counter + 64 * (pick % 4096), 1) % kItems] = 1;
}

struct Ray {
  float fields[7];
};

// Its struct is read once and whole, and its time goes to the walk.
__global__ void walk_rays(const Ray* rays, const int* links, float* out) {
  const Ray ray = rays[thread_index()];
  int node = blockIdx.x;
  float sum = 0;
  for (int hop = 0; hop < 28; ++hop) {
    for (const float field : ray.fields) node = links[node], sum += field * static_cast<float>(node);
  }
  out[thread_index()] = sum;
}

__global__ void sum_short_lists(const int* starts, const int* members, const float* values, float* out) {
  float sum = 0;
  for (int at = 4 * starts[thread_index()]; at < 4 * starts[thread_index() + 1]; ++at) sum += values[members[at]];
  out[thread_index()] = sum;
}

__global__ void settle(float* positions) {
  float position = positions[thread_index()];
  for (int turn = 0; turn < 64; ++turn) position = pull(position, static_cast<float>(turn));
  positions[thread_index()] = position;
}

template <class Value, class Make>
Value* made(int count, Make make) {
  std::vector<Value> values(count);
  for (int i = 0; i < count; ++i) values[i] = make(i);
  Value* array = nullptr;
  cudaMalloc(&array, count * sizeof(Value));
  cudaMemcpy(array, values.data(), count * sizeof(Value), cudaMemcpyHostToDevice);
  return array;
}

struct Pair {
  std::string name;
  std::function<void()> before, after;
};

std::vector<Pair> pairs() {
  std::mt19937 random(1);
  constexpr int kGrid = kItems / kBlock, kMatrices = 2640;
  float *values = made<float>(16 * kItems, [](int i) { return i % 7; }),
        *out = made<float>(kItems, [](int) { return 0; });
  auto* keys = made<unsigned>(2 * kItems, [&](int) { return random() % (12U << 24U); });
  const int *few = made<int>(12, [](int kind) { return kind == 0 ? 24 : 1 + kind % 3; }),
            *many = made<int>(12, [](int kind) { return kind == 0 ? kTables : 4 + kind; });
  const float* tables = made<float>(kTables * kPoints, [](int i) { return i % kPoints * 4096 + i / kPoints; });
  const auto sorted = [=](const int* counts) {
    std::size_t room = 32 * kItems;
    cub::DeviceRadixSort::SortKeys(values + 8 * kItems, room, keys, keys + kItems, kItems);
    look_up<<<kGrid, kBlock>>>(keys + kItems, counts, tables, out);
  };
  int end = 0;
  const auto length = [](int list) { return list % 65536 == 77 ? 20'000 : 1 + list * 7 % 5; };
  const int* starts = made<int>(kItems + 1, [&](int list) { return (end += length(list)) - length(list); });
  const int* members = made<int>(end, [&](int) { return random() % kItems; });
  const int* long_lists = made<int>(kItems / 65536, [](int i) { return i * 65536 + 77; });
  const int* firsts = made<int>(kItems / 4, [](int i) { return 3 * i; });
  const int* corners = made<int>(8 * kItems, [](int i) { return (i % kItems + i / kItems * 129) % kItems; });
  const int* rising = made<int>(kItems, [](int i) { return 3 * i + i / 7 % 3; });
  const int* even_starts = made<int>(kItems, [](int list) { return 3 * list + list % 2; });
  auto* doses = made<unsigned long long>(kItems, [](int) { return 0; });
  const auto lures = [=] {
    pick_greedily<<<1, 1024>>>(values, out);
    count_common<<<kGrid / 16, kBlock>>>(rising, members, out);
    tally<<<kGrid, kBlock>>>(members, doses, reinterpret_cast<int*>(doses + 64), out);
    walk_rays<<<kGrid, kBlock>>>(reinterpret_cast<Ray*>(values), members, out);
    sum_short_lists<<<384, kBlock>>>(even_starts, members, values, out);
  };
  return {
      {"lures", lures},
      {"lookups", [=] { look_up<<<kGrid, kBlock>>>(keys, few, tables, out); }, [=] { sorted(few); }},
      {"long", [=] { look_up<<<kGrid, kBlock>>>(keys, many, tables, out); }, [=] { sorted(many); }},
      {"lists", [=] { sum_lists<<<kGrid, kBlock>>>(starts, members, values, out, kItems); },
       [=] {
         sum_lists<<<kGrid, kBlock>>>(starts, members, values, out, kLongList);
         sum_long_lists<<<kItems / 65536, 1024>>>(long_lists, starts, members, values, out);
       }},
      {"blocks", [=] { apply_by_entry<<<16 * kGrid, kBlock>>>(values, firsts, values, out); },
       [=] { apply_by_row<<<2 * kGrid, kBlock>>>(reinterpret_cast<float4*>(values), firsts, values, out); }},
      {"in_place", [=] { eliminate<false><<<kMatrices, kSide>>>(values); },
       [=] { eliminate<true><<<kMatrices, kSide>>>(values); }},
      {"corners", [=] { mean_of_corners<<<kGrid, kBlock>>>(corners, values, out); }},
      {"calls", [=] { settle<<<kGrid, kBlock>>>(out); }, [=] { settle<<<kGrid, kBlock>>>(out); }},
  };
}

float median_ms(const std::function<void()>& launch) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start), cudaEventCreate(&stop);
  std::vector<float> times(9);
  for (float& ms : times) {
    cudaEventRecord(start), launch(), cudaEventRecord(stop);
    cudaEventSynchronize(stop), cudaEventElapsedTime(&ms, start, stop);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

int main(int count, char** words) {
  const auto is_named = [&](const std::string& name) { return std::count(words + 1, words + count, name) > 0; };
  const std::vector<Pair> all = pairs();
  for (const Pair& pair : all) {
    if (is_named("--time") && pair.after)
      std::printf("%s\t%.0f\t%.0f\n", pair.name.c_str(), 1e6 * median_ms(pair.before), 1e6 * median_ms(pair.after));
  }
  for (int step = 0; step < 10; ++step) {
    for (const Pair& pair : all) {
      if (is_named(pair.name)) pair.before();
    }
  }
  return cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess ? 0 : 1;
}
#endif
