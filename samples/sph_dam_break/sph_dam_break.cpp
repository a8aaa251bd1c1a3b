// A column of water collapses in a tank, while a tap pours more in and a drain lets it out. The
// method is weakly compressible SPH. On the GPU a whole step, with its births and deaths, is one
// CUDA graph.
//
//   sph_dam_break [ACROSS [FOLDER]]    ACROSS particles span the tank's width
//
// It writes PLY frames and a picture into FOLDER. Compile this file as CUDA if mortree has its CUDA
// back end, and as C++ otherwise.

#include <cmath>
#include <cstdio>
#include <filesystem>

#include <mortree/io.hpp>
#include <mortree/mortree.hpp>

#include "../sample.hpp"
#include "film.hpp"

namespace {

using mortree::Index;
using mortree::Vec3f;
using Pair = mortree::Pair<float, 3>;
template <class Backend>
using Fluid = mortree::ParticleSet<Vec3f, Backend>;

// In metres and seconds, with densities relative to water's.
constexpr float tank_length = 1.6F, tank_width = 0.3F, tank_height = 0.8F;
constexpr float column_length = 0.4F, column_height = 0.55F;
constexpr float tap_x = 0.9F, tap_height = 0.7F, tap_speed = 1.5F;
constexpr float drain_start = 1.3F, drain_end = 1.45F;
constexpr float sound_speed = 22, viscosity = 0.04F, duration = 1.5F;
constexpr int frames = 30;

enum Counter { steps_taken, poured, drained, counters };

/// Wendland's C2 kernel, times a particle's mass.
struct Smoothing {
  float reach, peak;

  MORTREE_HOST_DEVICE float weight(float distance) const {
    const float q = distance / reach, rest = 1 - q;
    return peak * rest * rest * rest * rest * (1 + 4 * q);
  }
  /// The slope, over minus the distance.
  MORTREE_HOST_DEVICE float steepness(float distance) const {
    const float rest = 1 - distance / reach;
    return peak * 20 * rest * rest * rest / (reach * reach);
  }
};

struct Resolution {
  float spacing;
  Smoothing smoothing;
  Index tap_side;         ///< The tap pours square layers of particles.
  Index steps_per_layer;  ///< So that the layers are one spacing apart.
  float time_step;

  explicit Resolution(int across)
      : spacing(tank_width / static_cast<float>(across)),
        smoothing{2 * spacing, 1},
        tap_side(across / 3),
        steps_per_layer(static_cast<Index>(sound_speed / tap_speed / 0.4F)),
        time_step(spacing / tap_speed / static_cast<float>(steps_per_layer)) {
    // The mass at which the starting lattice has density 1.
    const auto at = [&](float square) { return smoothing.weight(spacing * std::sqrt(square)); };
    smoothing.peak = 1 / (at(0) + 6 * at(1) + 12 * at(2) + 8 * at(3));
  }
};

std::vector<Vec3f> water_column(float spacing) {
  const auto count = [&](float length) { return static_cast<int>(std::lround(length / spacing)); };
  const auto at = [&](int k) { return (static_cast<float>(k) + 0.5F) * spacing; };
  std::vector<Vec3f> positions;
  for (int x = 0; x < count(column_length); ++x) {
    for (int y = 0; y < count(tank_width); ++y) {
      for (int z = 0; z < count(column_height); ++z) positions.push_back({at(x), at(y), at(z)});
    }
  }
  return positions;
}

/// Water bears no tension.
MORTREE_HOST_DEVICE float pressure_over_square(float density) {
  return density > 1 ? sound_speed * sound_speed * (density - 1) / (density * density) : 0;
}

template <class Backend>
void find_accelerations(const Backend& backend, Fluid<Backend>& fluid, Smoothing smoothing) {
  const auto p = fluid.view();
  const auto weight = [=] MORTREE_HOST_DEVICE(const Pair& pair) {
    return smoothing.weight(pair.distance());
  };
  mortree::for_each_neighbor(backend, fluid.tree(), smoothing.reach,
                             mortree::sum_into(fluid.template span<float>("density"), weight));
  mortree::for_each(backend, fluid, [=] MORTREE_HOST_DEVICE(Index i) {
    p.template attribute<float>("density")[i] += smoothing.weight(0);
  });

  // Pressure, and Monaghan's viscosity between particles that approach each other.
  const auto push = [=] MORTREE_HOST_DEVICE(const Pair& pair) {
    const auto density = p.template attribute<float>("density");
    const auto velocity = p.template attribute<Vec3f>("velocity");
    const float h = smoothing.reach / 2;
    const float approach = dot(velocity[pair.i] - velocity[pair.j], pair.displacement);
    const float friction =
        viscosity * sound_speed * h * approach / (pair.distance_squared + 0.01F * h * h);
    const float stress = pressure_over_square(density[pair.i]) +
                         pressure_over_square(density[pair.j]) + (approach > 0 ? friction : 0);
    return pair.displacement * (-stress * smoothing.steepness(pair.distance()));
  };
  mortree::for_each_neighbor(backend, fluid.tree(), smoothing.reach,
                             mortree::sum_into(fluid.template span<Vec3f>("acceleration"), push));
}

/// The walls are damped springs, half a spacing thick. The floor has a slot.
MORTREE_HOST_DEVICE Vec3f wall_push(const Vec3f& x, const Vec3f& v, float spacing) {
  const float rate = sound_speed / spacing;
  const Vec3f far{tank_length, tank_width, tank_height};
  const bool is_over_drain = drain_start < x.x && x.x < drain_end;
  Vec3f push{};
  for (int axis = 0; axis < 3; ++axis) {
    const float low = spacing / 2 - x[axis], high = x[axis] + spacing / 2 - far[axis];
    if (low > 0 && !(axis == 2 && is_over_drain)) push[axis] += rate * (rate * low - v[axis] / 2);
    if (high > 0) push[axis] -= rate * (rate * high + v[axis] / 2);
  }
  return push;
}

template <class Backend>
void take_step(const Backend& backend, Fluid<Backend>& fluid, Resolution resolution) {
  find_accelerations(backend, fluid, resolution.smoothing);

  const auto p = fluid.view();
  const float spacing = resolution.spacing;
  mortree::for_each(backend, fluid, [=] MORTREE_HOST_DEVICE(Index i) {
    const float time_step = p.template constant<float>("time step");
    Vec3f& x = p.positions()[i];
    Vec3f& v = p.template attribute<Vec3f>("velocity")[i];
    const Vec3f outer = p.template constant<Vec3f>("gravity") + wall_push(x, v, spacing);
    v += (p.template attribute<Vec3f>("acceleration")[i] + outer) * time_step;
    x += v * time_step;
    if (x.z < 0 && drain_start < x.x && x.x < drain_end) {
      p.kill(i);
      mortree::fetch_add(p.template array<Index>("counters")[drained], 1);
    }
  });

  const Index side = resolution.tap_side, layer = side * side;
  mortree::for_each(backend, static_cast<std::size_t>(layer), [=] MORTREE_HOST_DEVICE(Index k) {
    const auto counts = p.template array<Index>("counters");
    if (counts[steps_taken] % resolution.steps_per_layer != 0) return;
    const Index column = k % side, row = k / side;
    const Vec3f place{static_cast<float>(column), static_cast<float>(row) + 0.5F, 0};
    const Index drop = p.emit(k, Vec3f{tap_x, tank_width / 3, tap_height} + place * spacing);
    p.template attribute<Vec3f>("velocity")[drop] = {0, 0, -tap_speed};
    mortree::fetch_add(counts[poured], 1);
  });
  mortree::for_each(backend, 1, [=] MORTREE_HOST_DEVICE(Index) {
    ++p.template array<Index>("counters")[steps_taken];
  });
  fluid.update(backend);
}

template <class Backend>
void simulate(const Backend& backend, int across, const std::filesystem::path& folder) {
  const Resolution resolution(across);
  const std::vector<Vec3f> column = water_column(resolution.spacing);
  mortree::Schema schema;
  schema.attribute<Vec3f>("velocity").attribute<Vec3f>("acceleration");
  schema.attribute<float>("density", 1.0F).array<Index>("counters", counters);
  schema.constant<Vec3f>("gravity", Vec3f{0, 0, -9.81F})
      .constant<float>("time step", resolution.time_step);
  Fluid<Backend> fluid(backend, schema, column.size() * 3 / 2);
  fluid.append(backend, mortree::points(mortree::to_backend(backend, column)));
  fluid.update(backend);

  const sample::Work step = sample::record(backend, [&] { take_step(backend, fluid, resolution); });
  const long steps_per_frame = std::lround(duration / frames / resolution.time_step);
  std::filesystem::create_directories(folder);
  Film film({tank_length, tank_width, tank_height}, resolution.spacing * 0.6F);
  std::printf("%zu particles on %s\n", column.size(), backend.name().c_str());
  std::printf("%6s %10s %8s %8s %14s\n", "frame", "particles", "poured", "drained", "peak density");

  for (int frame = 1; frame <= frames; ++frame) {
    for (long k = 0; k < steps_per_frame; ++k) step();
    // A graph cannot throw, so this is where a lack of room would be reported.
    const std::size_t size = fluid.size(backend);
    const auto positions = fluid.template read<Vec3f>(backend, "position");
    const auto densities = fluid.template read<float>(backend, "density");
    std::vector<float> speeds;
    for (const Vec3f& v : fluid.template read<Vec3f>(backend, "velocity")) {
      speeds.push_back(length(v));
    }
    const std::string name = "frame_" + std::to_string(100 + frame).substr(1) + ".ply";
    mortree::io::save_points(folder / name, positions, {{"density", densities}, {"speed", speeds}});

    constexpr int frames_per_panel = frames / (Film::columns * Film::rows);
    if (frame % frames_per_panel != 0) continue;
    film.draw(frame / frames_per_panel - 1, positions, speeds);
    const auto counts = fluid.template read<Index>(backend, "counters");
    const float peak = *std::max_element(densities.begin(), densities.end());
    std::printf("%6d %10zu %8d %8d %14.3f\n", frame, size, counts[poured], counts[drained], peak);
    if (static_cast<Index>(size - column.size()) != counts[poured] - counts[drained]) {
      throw std::runtime_error("water is not conserved");
    }
    if (!(peak < 1.5F)) throw std::runtime_error("the water has been compressed");
  }
  film.save((folder / "dam_break.png").string());
  std::printf("wrote %d frames and dam_break.png into %s\n", frames, folder.string().c_str());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc > 3) throw std::runtime_error("usage: sph_dam_break [ACROSS [FOLDER]]");
    const int across = argc > 1 ? sample::parse("ACROSS", argv[1], 3, 200) : 10;
    const char* folder = argc > 2 ? argv[2] : "dam_break";
    sample::on_best_backend([&](const auto& backend) { simulate(backend, across, folder); });
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sph_dam_break: %s\n", error.what());
    return 1;
  }
}
