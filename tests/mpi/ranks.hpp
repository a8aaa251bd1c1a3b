#pragma once

#include <mortree/mpi.hpp>

#include "support/check.hpp"
#include "support/clouds.hpp"

/// A case that means nothing on one rank, where main.cpp skips it.
#define SEVERAL_RANKS_TEST(name) BACKEND_TEST(name* doctest::test_suite("several-ranks"))

// Every rank makes the whole input and takes its part, so it can work out its answers alone. Cases
// use CHECK and never REQUIRE, which would leave the other ranks waiting.
namespace mortree::test {

using mpi::GlobalId;

inline mpi::CommunicatorOptions communicator_options;

inline mpi::Communicator all_ranks(std::size_t max_message_bytes = 1 << 30) {
  return mpi::Communicator(MPI_COMM_WORLD,
                           {communicator_options.device_buffers, max_message_bytes});
}

inline std::vector<Offset> from_each_rank(std::size_t value) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::vector<Offset> all(static_cast<std::size_t>(size));
  const auto own = static_cast<Offset>(value);
  MPI_Allgather(&own, 1, MPI_INT64_T, all.data(), 1, MPI_INT64_T, MPI_COMM_WORLD);
  return all;
}

inline std::size_t sum_over_ranks(std::size_t value) {
  std::size_t sum = 0;
  for (const Offset part : from_each_rank(value)) sum += static_cast<std::size_t>(part);
  return sum;
}

/// The ranks' ids together must be those below `count`.
inline void check_one_owner_each(const std::vector<Index>& ids, std::size_t count) {
  std::vector<int> owners(count);
  for (const Index id : ids) ++owners[static_cast<std::size_t>(id)];
  MPI_Allreduce(MPI_IN_PLACE, owners.data(), static_cast<int>(count), MPI_INT, MPI_SUM,
                MPI_COMM_WORLD);
  CHECK_SAME(owners, std::vector<int>(count, 1));
}

/// Who starts with which points. All but `shuffled` keep them in order.
enum class Deal { evenly, all_on_last_rank, odd_ranks_empty, shuffled };

/// This rank's positions in the whole input.
inline std::vector<Index> dealt(const mpi::Communicator& ranks, std::size_t count, Deal deal) {
  std::vector<Index> all = first_ids(count);
  Random random(count);
  for (std::size_t i = count; deal == Deal::shuffled && i > 1; --i) {
    std::swap(all[i - 1], all[random.below(i)]);
  }
  const auto size = static_cast<std::size_t>(ranks.size());
  std::vector<Index> own;
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t rank = i * size / count;
    if (deal == Deal::all_on_last_rank) rank = size - 1;
    if (deal == Deal::odd_ranks_empty) rank -= rank % 2;
    if (rank == static_cast<std::size_t>(ranks.rank())) own.push_back(all[i]);
  }
  return own;
}

/// The rows of `width` values at those positions.
template <class T>
std::vector<T> rows_of(const std::vector<T>& all, const std::vector<Index>& rows, int width = 1) {
  std::vector<T> values;
  for (const Offset row : rows) {
    values.insert(values.end(), all.begin() + row * width, all.begin() + (row + 1) * width);
  }
  return values;
}

template <class T, int D>
std::vector<Vec<T, D>> rounded(const std::vector<Vec3d>& exact) {
  std::vector<Vec<T, D>> result(exact.size());
  for (std::size_t i = 0; i < exact.size(); ++i) result[i] = resized<Vec<T, D>>(exact[i]);
  return result;
}

template <class T, int D>
Cell<T, D> rounded(const Cell3d& exact) {
  Cell<T, D> cell{};
  for (int axis = 0; axis < D; ++axis) {
    cell.vectors[axis] = resized<Vec<T, D>>(exact.vectors[axis]);
    cell.periodic[axis] = exact.periodic[axis];
  }
  return cell;
}

inline const Cell3d open_space{{}, {}};
inline const Cell3d unit_cube = orthogonal_cell(Vec3d{1, 1, 1});
inline const Cell3d triclinic{{{1, 0, 0}, {0.6, 0.9, 0}, {-0.4, 0.3, 1.1}}};

}  // namespace mortree::test
