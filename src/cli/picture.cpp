#include "picture.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <new>

#include <stb_image_write.h>

namespace mortree::cli {
namespace {

// Colours are sRGB, from 0 to 255.
constexpr Vec3d background{32, 38, 50};

/// The colours of rising cost. They grow steadily lighter, so that they also read in grey.
constexpr Vec3d heat_ramp[] = {{0, 0, 8},     {60, 16, 110},  {150, 40, 110},
                               {225, 80, 55}, {250, 165, 20}, {255, 255, 190}};

Vec3d heat(double share) {
  constexpr std::size_t steps = std::size(heat_ramp) - 1;
  const double place = std::min(share, 1.0) * steps;
  const std::size_t below = std::min(static_cast<std::size_t>(place), steps - 1);
  const double rest = place - static_cast<double>(below);
  return heat_ramp[below] * (1 - rest) + heat_ramp[below + 1] * rest;
}

/// The grey of so much light. It has more contrast than sRGB's own curve, under which occlusion
/// looks washed out.
Vec3d grey(double light) { return Vec3d{255, 255, 255} * std::pow(light, 0.75); }

}  // namespace

Picture::Picture(const RenderOptions& options, double max_cost)
    : options_(options), max_cost_(max_cost) {
  bytes_.reserve(3 * static_cast<std::size_t>(options.width * options.height));
}

Vec3d Picture::color_of(const PixelMean& pixel) const {
  if (options_.mode == RenderMode::cost) return heat(pixel.value.x / max_cost_);
  if (pixel.coverage == 0) return background;
  const Vec3d of_hits = pixel.value * (1 / pixel.coverage);
  const Vec3d surface =
      options_.mode == RenderMode::ao ? grey(of_hits.x) : (of_hits + Vec3d{1, 1, 1}) * 127.5;
  return surface * pixel.coverage + background * (1 - pixel.coverage);
}

void Picture::add(const PixelMean& pixel) {
  const Vec3d color = color_of(pixel);
  for (int channel = 0; channel < 3; ++channel) {
    bytes_.push_back(static_cast<std::uint8_t>(std::clamp(std::lround(color[channel]), 0L, 255L)));
  }
}

void Picture::write(OutputFile& file) const {
  // An exception must not pass through stb, which is C.
  struct Sink {
    OutputFile& file;
    std::exception_ptr failure;
  } sink{file, nullptr};
  const auto take = [](void* context, void* bytes, int size) {
    Sink& to = *static_cast<Sink*>(context);
    try {
      to.file.write({static_cast<const char*>(bytes), static_cast<std::size_t>(size)});
    } catch (...) {
      to.failure = std::current_exception();
    }
  };
  if (stbi_write_png_to_func(take, &sink, options_.width, options_.height, 3, bytes_.data(), 0) ==
      0) {
    throw std::bad_alloc();
  }
  if (sink.failure) std::rethrow_exception(sink.failure);
  file.commit();
}

}  // namespace mortree::cli
