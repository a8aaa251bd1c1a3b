#pragma once

#include <cstdint>
#include <vector>

#include "output_file.hpp"
#include "sampler.hpp"

namespace mortree::cli {

/// The means over all the samples of a pixel.
struct PixelMean {
  Vec3d value;
  double coverage;  ///< The share of the samples that hit.
};

/// An 8-bit RGB picture that is filled row by row from the top.
class Picture {
 public:
  /// `max_cost` gets the hottest colour.
  Picture(const RenderOptions& options, double max_cost);

  void add(const PixelMean& pixel);

  /// Writes a PNG, and commits the file.
  void write(OutputFile& file) const;

 private:
  Vec3d color_of(const PixelMean& pixel) const;

  const RenderOptions& options_;
  double max_cost_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace mortree::cli
