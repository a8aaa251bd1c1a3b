#pragma once

#include <cstdint>

#include <mortree/scene.hpp>
#include <mortree/span.hpp>

#include "camera.hpp"
#include "options.hpp"

namespace mortree::cli {

/// The sums over a few samples of one pixel.
struct SampleSum {
  /// By mode: the light, in x; the normals; or the nodes and primitives that were tested, in x.
  Vec3f value;
  int hits;
};

/// One thread takes this many samples, so that a small picture with many still fills a GPU.
inline constexpr int samples_per_sum = 16;

/// All that decides a sample. Nothing depends on how the pixels are shared out.
template <class T>
struct Shot {
  SceneView<T> scene;
  Camera<T> camera;
  RenderMode mode;
  int width, height, samples;
  T ao_distance;

  MORTREE_HOST_DEVICE int sums_per_pixel() const {
    return (samples + samples_per_sum - 1) / samples_per_sum;
  }
};

/// Fills `sums` for the pixels from `first_pixel` on, row by row from the top. Does not wait.
template <class T, class Backend>
void sample_pixels(const Backend& backend, const Shot<T>& shot, Index first_pixel,
                   Span<SampleSum, typename Backend::Memory> sums);

}  // namespace mortree::cli
