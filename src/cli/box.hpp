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

/// Gives the model the box that --box and --pbc ask for. It keeps its own without them.
template <class T>
void apply_box_options(const Options& options, io::Model<T>& model) {
  const bool is_flat = model.dimensions == 2;
  if (options.box) {
    Cell<T, 3>& cell = model.cell.emplace();
    for (int row = 0; row < 3; ++row) {
      const Vec3d& given = options.box->vectors[row];
      for (int axis = 0; axis < 3; ++axis) cell.vectors[row][axis] = static_cast<T>(given[axis]);
    }
    // Otherwise each point would find its own images above and below the plane.
    cell.periodic.z = !is_flat;
  }
  if (options.pbc) {
    if (is_flat && options.pbc->z) fail(options.file, ": is 2D, so --pbc cannot include z");
    if (model.cell) {
      model.cell->periodic = *options.pbc;
    } else if (*options.pbc != Vec<bool, 3>{}) {
      fail(options.file, ": has no box, so --pbc needs --box");
    }
  }
  if (options.box && model.cell) check_box_option(*model.cell);
}

/// Adds the frame that was read and its box.
template <class T>
void describe_frame(const Options& options, const io::Model<T>& model, Summary& summary) {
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
