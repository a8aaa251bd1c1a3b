#pragma once

#include <mortree/for_each.hpp>
#include <mortree/trace.hpp>

#include "sampler.hpp"

// The render kernel, for both back ends.
//
// A thread sums a few samples of one pixel. Each sample casts a ray from the camera through a point
// of the pixel, which an additive recurrence spreads evenly. For ambient occlusion, a hit casts a
// second ray, in a direction that is weighted by its cosine, and is the darker the sooner that
// hits.
//
// A sample depends only on the shot, the pixel and its own number, and uses only arithmetic that
// both back ends round alike. So they draw the same picture, however the pixels are shared out.
namespace mortree::cli {

/// A number in [0, 1) times 2^32, so that sums wrap round exactly.
using Fraction = std::uint32_t;

// The steps of two even sequences: 1 / phi for the golden ratio, and 1 / p and 1 / p^2 for the
// plastic number.
inline constexpr Fraction golden_step = 0x9E3779B9, step_x = 0xC13FA9A9, step_y = 0x91E10DA6;
inline constexpr Fraction one_half = 0x80000000;

template <class T>
MORTREE_HOST_DEVICE T as_real(Fraction fraction) {
  return static_cast<T>(fraction >> 8) * T(0x1p-24);
}

MORTREE_HOST_DEVICE inline Fraction scrambled(Fraction bits) {
  for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 15)) * golden_step + step_x;
  return bits;
}

/// The point of the unit circle at a fraction of a turn. A series stands in for std::sin, whose
/// last bit differs between the back ends.
template <class T>
MORTREE_HOST_DEVICE Vec<T, 2> on_circle(Fraction turn) {
  const T angle = (as_real<T>(turn << 2) - T(0.5)) * T(1.5707963267948966);
  const T sine = angle * (1 - angle * angle / 6 * (1 - angle * angle / 20));
  const T cosine = detail::root(1 - sine * sine);
  const Vec<T, 2> point =
      (turn >> 30) % 2 == 0 ? Vec<T, 2>{cosine, sine} : Vec<T, 2>{-sine, cosine};
  return turn < one_half ? point : point * -1;
}

/// Lifts a point of the unit disc to the hemisphere, which weights directions by their cosine.
template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> about(const Vec<T, 3>& normal, T radius_squared, Fraction turn) {
  const Vec<T, 3> side =
      cross(normal, std::abs(normal.x) < T(0.5) ? Vec<T, 3>{1, 0, 0} : Vec<T, 3>{0, 1, 0});
  const Vec<T, 2> disc = on_circle<T>(turn) * detail::root(radius_squared / dot(side, side));
  return side * disc.x + cross(normal, side) * disc.y + normal * detail::root(1 - radius_squared);
}

template <class T>
struct SumSamples {
  Shot<T> shot;
  Index first_pixel;
  SampleSum* sums;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index pixel = first_pixel + i / shot.sums_per_pixel();
    const int first = i % shot.sums_per_pixel() * samples_per_sum;
    const int end = detail::lesser(first + samples_per_sum, shot.samples);
    SampleSum sum{};
    for (int sample = first; sample < end; ++sample) add(pixel, sample, sum);
    sums[i] = sum;
  }

  /// Sample 0 goes through the pixel's centre.
  MORTREE_HOST_DEVICE Ray<T, 3> camera_ray(Index pixel, int sample) const {
    const auto place = [&](int index, int pixels, Fraction step) {
      const T within = as_real<T>(one_half + static_cast<Fraction>(sample) * step);
      return 2 * (static_cast<T>(index) + within) / static_cast<T>(pixels) - 1;
    };
    const Index row = pixel / shot.width;
    const Camera<T>& camera = shot.camera;
    return {camera.eye, camera.forward +
                            camera.right * place(pixel % shot.width, shot.width, step_x) -
                            camera.up * place(row, shot.height, step_y)};
  }

  /// A pixel's samples form a sunflower spiral. Turning it at random trades bands for fine noise.
  MORTREE_HOST_DEVICE Ray<T, 3> occlusion_ray(Index pixel, int sample, const Ray<T, 3>& ray,
                                              const SurfaceHit<T>& hit) const {
    const Fraction turn = scrambled(static_cast<Fraction>(pixel));
    const T ring = static_cast<T>(sample) + as_real<T>(scrambled(turn));
    const Vec<T, 3> direction = about(hit.normal * (dot(hit.normal, ray.direction) < 0 ? 1 : -1),
                                      ring / static_cast<T>(shot.samples),
                                      turn + static_cast<Fraction>(sample) * golden_step);
    return {safe_origin(ray, hit, direction), direction, 0, shot.ao_distance};
  }

  MORTREE_HOST_DEVICE void add(Index pixel, int sample, SampleSum& sum) const {
    Ray<T, 3> ray = camera_ray(pixel, sample);
    T light = 0;
    // A loop over the two rays keeps the kernel to one copy of the walk.
    for (bool is_from_camera = true;; is_from_camera = false) {
      RaySteps steps;
      const SurfaceHit<T> hit = closest_hit(shot.scene, ray, RayOptions<>{}.with_steps(steps));
      if (!is_from_camera) {
        sum.value.x += static_cast<float>(hit ? light * (hit.t / shot.ao_distance) : light);
        return;
      }
      if (hit) ++sum.hits;
      if (shot.mode == RenderMode::cost) {
        sum.value.x += static_cast<float>(steps.nodes + steps.primitives);
      } else if (shot.mode == RenderMode::normals) {
        sum.value = sum.value + converted<float>(hit.normal);
      }
      if (!hit || shot.mode != RenderMode::ao) return;

      // Occlusion alone would draw a convex shape as a flat silhouette.
      const T facing =
          dot(hit.normal, ray.direction) / detail::root(dot(ray.direction, ray.direction));
      light = T(0.4) + T(0.6) * std::abs(facing);
      ray = occlusion_ray(pixel, sample, ray, hit);
    }
  }
};

template <class T, class Backend>
void sample_pixels(const Backend& backend, const Shot<T>& shot, Index first_pixel,
                   Span<SampleSum, typename Backend::Memory> sums) {
  for_each(backend, sums.size(), SumSamples<T>{shot, first_pixel, sums.data()});
}

}  // namespace mortree::cli
