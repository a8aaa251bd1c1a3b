#pragma once

#include <mortree/bvh.hpp>
#include <mortree/io.hpp>

#include "options.hpp"
#include "summary.hpp"
#include "text.hpp"

namespace mortree::cli {

/// The library judges a cell as it builds. Asking it first keeps the blame off the file.
template <class T>
void check_box_option(const Cell<T, 3>& cell) {
  try {
    const std::vector<Vec<T, 3>> origin(1);
    static_cast<void>(Bvh(Cpu{1}, periodic(points(origin), cell)));
  } catch (const InputError& error) {
    fail("--box: ", error.what());
  }
}

/// Adds the points that were skipped, the frame that was read and its box.
template <class T>
void describe_frame(const Options& options, const io::Model<T>& model, Summary& summary) {
  if (options.skip_non_finite || !model.skipped.empty()) {
    summary.add("skipped", model.skipped.size());
  }
  summary.add("frame", options.frame < 0 ? model.frames + options.frame : options.frame);
  summary.add("frames", model.frames);
  if (!model.cell) {
    for (const char* name : {"box", "box_from", "pbc"}) summary.add(name, Summary::None{});
    return;
  }
  const auto& [a, b, c] = model.cell->vectors;
  std::string axes;
  for (int axis = 0; axis < 3; ++axis) {
    if (model.cell->periodic[axis]) axes += axis_names[static_cast<std::size_t>(axis)];
  }
  summary.add("box", Summary::Matrix{as_printed(a), as_printed(b), as_printed(c)});
  summary.add("box_from", options.box ? "--box" : "file");
  summary.add("pbc", axes.empty() ? "none" : axes);
}

}  // namespace mortree::cli
