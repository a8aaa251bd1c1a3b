// Clumps of particles fly apart in a periodic box that is shared out among the ranks. Each step
// rebalances them, counts their friends-of-friends groups, and averages the velocity around each.
//
//   mpirun -n 4 mpi_groups [PARTICLES]    so many on each rank; it also runs without mpirun
//
// The physics is on the host, so that the file needs no nvcc. A simulation would use kernels.

#include <charconv>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include <mortree/lists.hpp>
#include <mortree/mpi.hpp>

#ifdef MORTREE_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace {

namespace mpi = mortree::mpi;
using mortree::Buffer;
using mortree::Vec3f;

// The mean distance between particles is 1.
constexpr float linking_length = 0.2F, smoothing_length = 0.5F, time_step = 0.25F;
constexpr std::size_t clump_size = 500;
constexpr int steps = 5;

struct Particle {
  Vec3f position, velocity;
  mpi::GlobalId id;
};

/// Anywhere in the box, as if each rank had read a part of a file.
std::vector<Particle> make_clumps(std::size_t count, float side, int rank) {
  std::mt19937 random(static_cast<unsigned>(rank));
  std::uniform_real_distribution<float> anywhere(0, side);
  std::normal_distribution<float> normal;
  std::vector<Particle> particles(count);
  Vec3f center{}, drift{};
  for (std::size_t i = 0; i < count; ++i) {
    if (i % clump_size == 0) {
      center = {anywhere(random), anywhere(random), anywhere(random)};
      drift = {normal(random), normal(random), normal(random)};
    }
    const Vec3f offset = Vec3f{normal(random), normal(random), normal(random)} * 0.6F;
    particles[i] = {center + offset, drift + offset,
                    static_cast<mpi::GlobalId>(static_cast<std::size_t>(rank) * count + i)};
  }
  return particles;
}

double total(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return value;
}
double total(std::size_t count) { return total(static_cast<double>(count)); }

struct Smoothed {
  std::size_t ghosts, pairs;
  double speeds;
};

/// The usual way to use a halo: the ghosts follow the rank's own particles in one array, and a
/// local tree over both finds all the neighbours of its own.
template <class Backend>
Smoothed smooth(const Backend& backend, const mpi::Communicator& ranks,
                const Buffer<Particle, Backend>& own, const mortree::Cell3f& cell) {
  const auto positions = mortree::points(own, &Particle::position);
  const auto halo = mpi::halo(backend, ranks, periodic(positions, cell), smoothing_length);
  std::vector<Particle> all = to_host(backend, own);
  all.resize(own.size() + halo.size());
  auto both = to_backend(backend, all);
  halo.forward(backend, own, both.span().subspan(own.size(), halo.size()));

  const mortree::Bvh tree(backend, periodic(mortree::points(both, &Particle::position), cell));
  mortree::Csr<float, Backend> list;
  neighbors(backend, tree, positions, smoothing_length, list);

  all = to_host(backend, both);
  const auto offsets = to_host(backend, list.offsets());
  const auto ids = to_host(backend, list.ids());
  double speeds = 0;
  for (std::size_t i = 0; i < own.size(); ++i) {
    Vec3f sum{};
    for (auto j = ids.begin() + offsets[i]; j != ids.begin() + offsets[i + 1]; ++j) {
      sum += all[static_cast<std::size_t>(*j)].velocity;
    }
    speeds += length(sum) / static_cast<double>(offsets[i + 1] - offsets[i]);
  }
  return {halo.size(), list.size() - own.size(), speeds};
}

/// Returns false if a particle is lost, or if the halo misses a neighbour.
template <class Backend>
bool run(const Backend& backend, const mpi::Communicator& ranks, std::size_t count) {
  const double everyone = total(count);
  const auto side = static_cast<float>(std::cbrt(everyone));
  const auto cell = mortree::orthogonal_cell(Vec3f{side, side, side});
  std::vector<Particle> particles = make_clumps(count, side, ranks.rank());
  if (ranks.rank() == 0) {
    std::printf("%.0f particles on %d ranks: %s\n", everyone, ranks.size(), backend.name().c_str());
    std::printf("step  migrated    ghosts    groups  mean speed\n");
  }

  for (int step = 0; step < steps; ++step) {
    auto own = to_backend(backend, particles);
    const auto owners =
        mpi::decompose(backend, ranks, periodic(mortree::points(own, &Particle::position), cell));
    own = owners.forward(backend, own);
    particles = to_host(backend, own);

    // With their own ids, the particles get the same labels on whichever ranks they are.
    std::vector<mpi::GlobalId> ids(particles.size());
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = particles[i].id;
    const mpi::Tree tree(backend, ranks, periodic(mortree::points(own, &Particle::position), cell),
                         to_backend(backend, ids));
    Buffer<mpi::GlobalId, Backend> labels(backend, own.size());
    const mpi::GlobalId groups = mpi::cluster(backend, tree, linking_length, labels);
    mpi::Csr<float, Backend> list;
    mpi::neighbors(backend, tree, smoothing_length, list);

    const Smoothed smoothed = smooth(backend, ranks, own, cell);
    if (total(own.size()) != everyone || total(smoothed.pairs) != total(list.size())) return false;
    const double migrated = total(owners.sent());
    const double ghosts = total(smoothed.ghosts);
    const double speed = total(smoothed.speeds) / everyone;
    if (ranks.rank() == 0) {
      std::printf("%4d %9.0f %9.0f %9lld %11.4f\n", step, migrated, ghosts,
                  static_cast<long long>(groups), speed);
    }
    for (Particle& particle : particles) {
      particle.position = particle.position + particle.velocity * time_step;
    }
  }
  return true;
}

bool run(const mpi::Communicator& ranks, std::size_t count) {
#ifdef MORTREE_HAS_CUDA
  int devices = 0;
  if (mortree::Cuda::available() && cudaGetDeviceCount(&devices) == cudaSuccess) {
    // mpirun fills one machine before the next, so this spreads its ranks over its GPUs.
    cudaSetDevice(ranks.rank() % devices);
    return run(mortree::Cuda{}, ranks, count);
  }
#endif
  // One thread, since there is usually a rank for each core.
  return run(mortree::Cpu(1), ranks, count);
}

std::size_t parse_count(const std::vector<std::string>& words) {
  if (words.empty()) return 100000;
  int count = 0;
  const char* end = std::from_chars(words[0].data(), words[0].data() + words[0].size(), count).ptr;
  if (words.size() > 1 || *end != 0 || count < 1)
    throw mortree::InputError("usage: mpi_groups [PARTICLES]");
  return static_cast<std::size_t>(count);
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  try {
    const mpi::Communicator ranks(MPI_COMM_WORLD);
    if (!run(ranks, parse_count({argv + 1, argv + argc}))) {
      throw mortree::Error("a particle or a neighbour was lost");
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mpi_groups: %s\n", error.what());
    // mortree::mpi throws on all ranks, but the steps in between may fail on one.
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
