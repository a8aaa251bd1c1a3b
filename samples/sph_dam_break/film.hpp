#pragma once

#include <stb_image_write.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <mortree/vec.hpp>

/// Side views of the tank in one picture, with fast water white.
class Film {
 public:
  static constexpr int columns = 2, rows = 3;

  Film(const mortree::Vec3f& tank, float radius)
      : scale_((panel_width - 2 * margin) / tank.x),
        radius_(std::max(radius * scale_, 0.8F)),
        panel_height_(static_cast<int>(tank.z * scale_) + 2 * margin),
        pixels_(static_cast<std::size_t>(width * rows * panel_height_), {255, 255, 255}) {}

  void draw(int panel, const std::vector<mortree::Vec3f>& positions,
            const std::vector<float>& speeds) {
    const int left = panel % columns * panel_width + margin;
    const int top = panel / columns * panel_height_ + margin;
    const int right = left + panel_width - 2 * margin, bottom = top + panel_height_ - 2 * margin;
    const auto paint = [&](int x, int y, Colour colour) {
      if (x < left || x >= right || y < top || y >= bottom) return;
      pixels_[static_cast<std::size_t>(y) * width + static_cast<std::size_t>(x)] = colour;
    };
    for (int y = top; y < bottom; ++y) {
      for (int x = left; x < right; ++x) paint(x, y, {24, 28, 38});
    }

    std::vector<std::size_t> far_first(positions.size());
    std::iota(far_first.begin(), far_first.end(), 0);
    std::sort(far_first.begin(), far_first.end(),
              [&](std::size_t a, std::size_t b) { return positions[a].y > positions[b].y; });
    const int reach = static_cast<int>(radius_);
    for (const std::size_t i : far_first) {
      const int x = left + static_cast<int>(positions[i].x * scale_);
      const int y = bottom - 1 - static_cast<int>(positions[i].z * scale_);
      for (int dy = -reach; dy <= reach; ++dy) {
        for (int dx = -reach; dx <= reach; ++dx) {
          const float rim = static_cast<float>(dx * dx + dy * dy) / (radius_ * radius_);
          if (rim <= 1) paint(x + dx, y + dy, water(speeds[i], 1 - 0.4F * rim));
        }
      }
    }
  }

  void save(const std::string& name) const {
    if (stbi_write_png(name.c_str(), width, rows * panel_height_, 3, pixels_.data(), 0) == 0) {
      throw std::runtime_error(name + ": cannot write");
    }
  }

 private:
  static constexpr int panel_width = 480, margin = 4, width = columns * panel_width;

  struct Colour {
    std::uint8_t red, green, blue;
  };

  static Colour water(float speed, float light) {
    const float foam = std::min(speed / 4, 1.0F);
    const auto channel = [&](float still) {
      return static_cast<std::uint8_t>(light * (still + foam * (255 - still)));
    };
    return {channel(20), channel(110), channel(225)};
  }

  float scale_, radius_;
  int panel_height_;
  std::vector<Colour> pixels_;
};
