#include <algorithm>

#include "particles.hpp"

// The baseline for uniform points: the cell list that a particle programmer would tune for them.
// It is told the bounds, checks nothing, and orders a row differently on each run. Cells are a
// radius wide in y and z and an eighth of that in x, so that a query reads nine runs.
namespace mortree::bench {
namespace {

constexpr int slices = 8;
constexpr unsigned threads = 64;
constexpr int batch = 8;
constexpr int staged = 72;

struct Grid {
  float scale;
  int side;  ///< With an empty layer all round.
  float square;
  Index size;
  Index* starts;
  float4* sorted;

  __host__ __device__ int cells() const { return side * side * side * slices + 1; }
  __device__ int cell(const Vec3f& point) const {
    const auto along = [&](float x, int parts) {
      return static_cast<int>((x * scale + 1) * static_cast<float>(parts));
    };
    return (along(point.z, 1) * side + along(point.y, 1)) * side * slices + along(point.x, slices);
  }

  /// Calls `take(is_neighbor, id)` for each candidate.
  template <class Take>
  __device__ void search(const float4& self, const Take& take) const {
    const Vec3f point{self.x, self.y, self.z};
    const Vec3f at = point * scale + Vec3f{1, 1, 1};
    const auto gap = [](int step, float x) {
      return step == 0 ? 0 : (step < 0 ? x - floorf(x) : floorf(x) + 1 - x);
    };
    for (int row = 0; row < 9; ++row) {
      const int dy = row % 3 - 1;
      const int dz = row / 3 - 1;
      const float left = 1 - gap(dy, at.y) * gap(dy, at.y) - gap(dz, at.z) * gap(dz, at.z);
      if (left < 0) continue;
      const Index* line =
          starts +
          ((static_cast<int>(at.z) + dz) * side + static_cast<int>(at.y) + dy) * side * slices;
      const Index end = line[static_cast<int>((at.x + sqrtf(left)) * slices) + 1];
      for (Index slot = line[static_cast<int>((at.x - sqrtf(left)) * slices)]; slot < end;
           slot += batch) {
        float4 others[batch];
#pragma unroll
        for (int k = 0; k < batch; ++k) others[k] = slot + k < end ? sorted[slot + k] : self;
#pragma unroll
        for (const float4& other : others) {
          const bool is_near = distance_squared(point, Vec3f{other.x, other.y, other.z}) <= square;
          take(is_near & (__float_as_int(other.w) != __float_as_int(self.w)),
               __float_as_int(other.w));
        }
      }
    }
  }
};

__global__ void fill_rows(Grid grid, const Offset* offsets, Index* ids) {
  __shared__ Index stages[threads / 32][staged + 1][33];
  auto& stage = stages[threadIdx.x / 32];
  const auto slot = static_cast<Index>(blockIdx.x * threads + threadIdx.x);
  const int lane = slot % 32;
  Offset start = 0;
  int length = 0;
  if (slot < grid.size) {
    start = offsets[__float_as_int(grid.sorted[slot].w)];
    grid.search(grid.sorted[slot], [&](bool is_neighbor, Index id) {
      stage[min(length, staged)][lane] = id;
      if (is_neighbor && length >= staged) ids[start + length] = id;
      length += is_neighbor ? 1 : 0;
    });
  }
  __syncwarp();
  for (int owner = 0; owner < 32; ++owner) {
    Index* row = ids + __shfl_sync(0xFFFFFFFF, start, owner);
    const int end = min(staged, __shfl_sync(0xFFFFFFFF, length, owner));
    for (int i = lane; i < end; i += 32) row[i] = stage[i][owner];
  }
}

void list_pairs(const Cuda& gpu, const Grid& grid, const Vec3f* positions, Index* ranks,
                Span<Offset, Device> offsets, Index* ids) {
  const auto size = static_cast<std::size_t>(grid.size);
  const auto starts = device_span(grid.starts, static_cast<std::size_t>(grid.cells()));
  cudaMemsetAsync(starts.data(), 0, starts.size() * sizeof(Index), gpu.stream());
  for_each(gpu, size, [=] __device__(Index id) {
    ranks[id] = atomicAdd(&grid.starts[grid.cell(positions[id])], 1);
  });
  exclusive_scan(gpu, starts, starts);
  for_each(gpu, size, [=] __device__(Index id) {
    const Vec3f point = positions[id];
    grid.sorted[grid.starts[grid.cell(point)] + ranks[id]] = {point.x, point.y, point.z,
                                                              __int_as_float(id)};
  });
  for_each(gpu, size, [=] __device__(Index slot) {
    Index count = 0;
    grid.search(grid.sorted[slot],
                [&](bool is_neighbor, Index /*id*/) { count += is_neighbor ? 1 : 0; });
    offsets[__float_as_int(grid.sorted[slot].w)] = count;
  });
  exclusive_scan(gpu, offsets, offsets);
  fill_rows<<<static_cast<unsigned>((size + threads - 1) / threads), threads, 0, gpu.stream()>>>(
      grid, offsets.data(), ids);
}

Row cell_list_row(const Suite& suite, const std::string& name, std::size_t size) {
  const Cuda gpu;
  const auto positions = to_backend(gpu, uniform_points(size));
  const float radius = list_radius(size);
  Csr<float, Cuda> expected;
  neighbors(gpu, points(positions), radius, expected);

  const float scale = 0.999F / radius;
  Grid grid{scale,
            static_cast<int>(scale) + 4,
            detail::largest_squared_distance(radius),
            static_cast<Index>(size),
            nullptr,
            nullptr};
  Buffer<Index, Cuda> starts(gpu, static_cast<std::size_t>(grid.cells()));
  Buffer<float4, Cuda> sorted(gpu, size);
  Buffer<Index, Cuda> ranks(gpu, size);
  auto offsets = to_backend(gpu, std::vector<Offset>(size + 1));
  Buffer<Index, Cuda> ids(gpu, expected.size());
  grid.starts = starts.data();
  grid.sorted = sorted.data();
  const double ms = suite.time(
      gpu, [&] { list_pairs(gpu, grid, positions.data(), ranks.data(), offsets, ids.data()); });

  const std::vector<Offset> found = to_host(gpu, offsets);
  expect(found == to_host(gpu, expected.offsets()), name, "the rows' lengths are wrong");
  const auto first_rows = static_cast<std::size_t>(found[1000]);
  const std::vector<Index> own = to_host(gpu, ids.span().subspan(0, first_rows));
  const std::vector<Index> others = to_host(gpu, expected.ids().subspan(0, first_rows));
  for (std::size_t i = 0; i < 1000; ++i) {
    expect(std::is_permutation(own.begin() + found[i], own.begin() + found[i + 1],
                               others.begin() + found[i]),
           name, "a row is wrong");
  }
  return {name, ms, static_cast<double>(found.back())};
}

}  // namespace

void add_cell_list_rows(Suite& suite) {
  suite.add("baseline-list/uniform/1M",
            [&](const auto& name) { return cell_list_row(suite, name, 1'000'000); });
  suite.add("baseline-list/uniform/10M",
            [&](const auto& name) { return cell_list_row(suite, name, 10'000'000); });
}

}  // namespace mortree::bench
