// A periodic Lennard-Jones fluid at constant energy, in reduced units. On the GPU a whole step is
// one CUDA graph, which rebuilds the neighbour list when it must without asking the host.
//
//   lennard_jones [CELLS [STEPS]]    4 CELLS^3 atoms, which start on an fcc lattice and melt
//
// Compile this file as CUDA if mortree has its CUDA back end, and as C++ otherwise.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <vector>

#include <mortree/verlet.hpp>

#include "../sample.hpp"

namespace {

using mortree::Index;
using Real = float;
using Vec3 = mortree::Vec<Real, 3>;
using Pair = mortree::Pair<Real, 3>;

constexpr double density = 0.8442, start_temperature = 1.44;
constexpr Real cutoff = 2.5, skin = Real(0.3), time_step = Real(0.005);
constexpr double tolerated_drift = 1e-3;

/// What its neighbours do to one atom. `sum_into` needs only the `+`.
struct Interaction {
  Vec3 force;
  Real energy;

  MORTREE_HOST_DEVICE Interaction operator+(const Interaction& other) const {
    return {force + other.force, energy + other.energy};
  }
};

/// The potential is shifted to reach zero at the cutoff, and each atom of a pair takes half of it.
struct LennardJones {
  MORTREE_HOST_DEVICE Interaction operator()(const Pair& pair) const {
    constexpr Real edge6 = 1 / (cutoff * cutoff * cutoff * cutoff * cutoff * cutoff);
    const Real inverse2 = 1 / pair.distance_squared;
    const Real inverse6 = inverse2 * inverse2 * inverse2;
    return {pair.displacement * (24 * inverse2 * inverse6 * (1 - 2 * inverse6)),
            2 * (inverse6 * (inverse6 - 1) - edge6 * (edge6 - 1))};
  }
};

std::vector<Vec3> fcc_lattice(int cells, Real spacing) {
  std::vector<Vec3> sites;
  for (int x = 0; x < 2 * cells; ++x) {
    for (int y = 0; y < 2 * cells; ++y) {
      for (int z = (x + y) % 2; z < 2 * cells; z += 2) {
        sites.push_back(Vec3{Real(x), Real(y), Real(z)} * (spacing / 2));
      }
    }
  }
  return sites;
}

/// In opposite pairs, so that the fluid as a whole is at rest.
std::vector<Vec3> thermal_velocities(std::size_t atoms) {
  std::mt19937 random(1);
  std::normal_distribution<Real> speed(0, Real(std::sqrt(start_temperature)));
  std::vector<Vec3> velocities;
  while (velocities.size() < atoms) {
    const Vec3 velocity{speed(random), speed(random), speed(random)};
    velocities.insert(velocities.end(), {velocity, velocity * -1});
  }
  std::shuffle(velocities.begin(), velocities.end(), random);
  return velocities;
}

/// Prints the energies per atom, and returns their total.
double report(int step, const std::vector<Vec3>& velocities, const std::vector<Interaction>& sums) {
  const auto atoms = static_cast<double>(velocities.size());
  double kinetic = 0, potential = 0;
  for (const Vec3& velocity : velocities) kinetic += dot(velocity, velocity) / (2 * atoms);
  for (const Interaction& sum : sums) potential += sum.energy / atoms;
  std::printf("%8d %12.6f %12.6f %12.6f\n", step, kinetic, potential, kinetic + potential);
  return kinetic + potential;
}

template <class Backend>
void simulate(const Backend& backend, int cells, int steps) {
  const auto spacing = Real(std::cbrt(4 / density));
  const Real side = spacing * Real(cells);
  auto positions = mortree::to_backend(backend, fcc_lattice(cells, spacing));
  const std::size_t atoms = positions.size();
  auto velocities = mortree::to_backend(backend, thermal_velocities(atoms));
  mortree::Buffer<Interaction, Backend> sums(backend, atoms);
  std::printf("%zu atoms on %s\n", atoms, backend.name().c_str());

  // This is a view of the positions, which never need wrapping into the cell.
  const auto fluid = mortree::periodic(mortree::points(positions),
                                       mortree::orthogonal_cell(Vec3{side, side, side}));
  mortree::VerletList list(backend, fluid, cutoff, skin);

  // Velocity Verlet. Kernels take spans, since a buffer cannot be copied.
  const auto x = positions.span(), v = velocities.span();
  const auto on = sums.span();
  const auto kick = [=] MORTREE_HOST_DEVICE(Index i) {
    v[i] = v[i] + on[i].force * (time_step / 2);
  };
  const auto kick_and_drift = [=] MORTREE_HOST_DEVICE(Index i) {
    v[i] = v[i] + on[i].force * (time_step / 2);
    x[i] = x[i] + v[i] * time_step;
  };
  const auto forces = mortree::sum_into(sums, LennardJones{});
  const sample::Work take_step = [&] {
    mortree::for_each(backend, atoms, kick_and_drift);
    list.update(backend, fluid);
    mortree::for_each_neighbor(backend, list, forces);
    mortree::for_each(backend, atoms, kick);
  };
  const auto measure = [&](int step) {
    // A graph cannot throw, so what its steps have met is thrown by these copies.
    return report(step, mortree::to_host(backend, velocities), mortree::to_host(backend, sums));
  };

  std::printf("%8s %12s %12s %12s\n", "step", "kinetic", "potential", "total");
  mortree::for_each_neighbor(backend, list, forces);
  const double first_energy = measure(0);

  // Scratch memory cannot grow during a capture, so the first step runs directly.
  take_step();
  const sample::Work replay_step = sample::record(backend, take_step);
  backend.synchronize();

  double energy = first_energy;
  const int interval = std::max(steps / 10, 1);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 2; step <= steps; ++step) {
    replay_step();
    if (step % interval == 0 || step == steps) energy = measure(step);
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double drift = (energy - first_energy) / std::abs(first_energy);
  std::printf("relative energy drift  %.1e\n", drift);
  std::printf("list rebuilds          %lld\n", static_cast<long long>(list.rebuilds(backend)));
  std::printf("steps per second       %.0f\n", (steps - 1) / elapsed.count());
  if (!(std::abs(drift) <= tolerated_drift)) throw std::runtime_error("energy is not conserved");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc > 3) throw std::runtime_error("usage: lennard_jones [CELLS [STEPS]]");
    const int cells = argc > 1 ? sample::parse("CELLS", argv[1], 2, 200) : 8;
    const int steps = argc > 2 ? sample::parse("STEPS", argv[2], 2, 1000000000) : 1000;
    sample::on_best_backend([&](const auto& backend) { simulate(backend, cells, steps); });
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lennard_jones: %s\n", error.what());
    return 1;
  }
}
