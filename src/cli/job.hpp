#pragma once

#include <chrono>
#include <cmath>
#include <type_traits>
#include <utility>

#include <mortree/buffer.hpp>
#include <mortree/bvh.hpp>
#include <mortree/io.hpp>

#include "box.hpp"
#include "cpu_time.hpp"
#include "inputs.hpp"
#include "options.hpp"
#include "saved_trees.hpp"
#include "summary.hpp"
#include "text.hpp"

namespace mortree::cli {

/// Adds up the time of the work it is given.
class Stopwatch {
 public:
  template <class Work>
  auto time(const Work& work) {
    const Lap lap{*this};
    return work();
  }

  bool has_run() const { return has_run_; }
  double milliseconds() const { return std::round(elapsed_.count()) / 1000; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Lap {
    Stopwatch& watch;
    Clock::time_point start = Clock::now();
    ~Lap() {
      watch.elapsed_ += Clock::now() - start;
      watch.has_run_ = true;
    }
  };

  std::chrono::duration<double, std::micro> elapsed_{};
  bool has_run_ = false;
};

/// One run of a command, on one back end and in one precision: the steps that all commands share.
template <class T, class Backend>
struct Job {
  const Options& options;
  Inputs<T> inputs;
  Stopwatch load;
  Backend backend = {};
  Stopwatch build = {}, query = {}, write = {};
  int loaded_trees = 0;

  // Each of these trees is taken from the file if that is an .mtree that has it, and else built.

  Bvh<Vec<T, 3>, Backend> point_tree(const std::vector<Vec<T, 3>>& vertices,
                                     const Cell<T, 3>& cell = open_space) {
    if (SavedTrees<T>(options.file, options).has_points(cell.periodic != open_space.periodic)) {
      return load_saved(io::load_tree<Vec<T, 3>, Backend>, options.file);
    }
    return build_from(options.file, [&] {
      return Bvh(backend, periodic(points(to_backend(backend, vertices)), cell),
                 BuildOptions{options.leaf_size});
    });
  }

  /// The tree of a model's vertices, in its box if it has one.
  Bvh<Vec<T, 3>, Backend> cloud_tree(const io::Model<T>& cloud) {
    return point_tree(cloud.vertices, cloud.cell.value_or(open_space));
  }

  Bvh<Triangle<T, 3>, Backend> triangle_tree(const std::string& file, const io::Model<T>& mesh) {
    if (SavedTrees<T>(file, options).has_triangles()) {
      return load_saved(io::load_tree<Triangle<T, 3>, Backend>, file);
    }
    return build_from(file, [&] {
      const auto vertices = to_backend(backend, mesh.vertices);
      const auto corners = to_backend(backend, mesh.triangles);
      return Bvh(backend, triangles(vertices, corners), BuildOptions{options.leaf_size});
    });
  }

  RayBvh<Triangle<T, 3>, Backend> ray_tree(const io::Model<T>& mesh) {
    if (SavedTrees<T>(options.file, options).has_ray_tree()) {
      return load_saved(io::load_ray_tree<Triangle<T, 3>, Backend>, options.file);
    }
    return build_from(options.file, [&] {
      const auto vertices = to_backend(backend, mesh.vertices);
      const auto corners = to_backend(backend, mesh.triangles);
      return RayBvh(backend, triangles(vertices, corners), options.quality.value_or(Quality::high));
    });
  }

  /// A tree can name a bad primitive, but not the file that it came from.
  template <class Make>
  auto build_from(const std::string& file, const Make& make) {
    try {
      return build.time(make);
    } catch (const InputError& error) {
      fail(file, ": ", error.what());
    }
  }

  /// Ends the summary with where the job ran and how long each step took.
  void describe(Summary& summary) const {
    if (options.output) summary.add("output", *options.output);
    summary.add("backend", std::is_same_v<Backend, Cpu> ? "cpu" : "cuda");
    summary.add("device", backend.name());
    summary.add("precision", std::is_same_v<T, float> ? "float" : "double");
    if (std::is_same_v<T, double>) summary.print_all_digits();
    if (loaded_trees > 0) summary.add("loaded_trees", loaded_trees);
    summary.add("load_ms", load.milliseconds());
    if (build.has_run()) summary.add("build_ms", build.milliseconds());
    if (query.has_run()) summary.add("query_ms", query.milliseconds());
    if (write.has_run()) summary.add("write_ms", write.milliseconds());
  }

 private:
  static constexpr Cell<T, 3> open_space{{}, {}};

  template <class Load>
  auto load_saved(const Load& load_tree, const std::string& file) {
    ++loaded_trees;
    return load.time([&] { return load_tree(backend, file); });
  }
};

template <class Backend, class T, class Command>
Summary run_job(const Options& options, Inputs<T> inputs, const Stopwatch& load,
                const Command& command) {
  if (options.box) check_box_option(inputs.model.cell.value());
  Job<T, Backend> job{options, std::move(inputs), load};
  // The GPU starts up at its first wait, which would otherwise count as part of the build.
  job.backend.synchronize();
  Summary summary = command(job);
  job.describe(summary);
  return summary;
}

template <class Backend, class Command>
Summary run_on(const Options& options, Inputs<double> wide, Stopwatch load,
               const Command& command) {
  if (load.time([&] { return needs_double(options, wide); })) {
    return run_job<Backend>(options, std::move(wide), load, command);
  }
  Inputs<float> narrow = load.time([&] { return in_float(options, std::move(wide)); });
  return run_job<Backend>(options, std::move(narrow), load, command);
}

inline void require_gpu() {
#ifdef MORTREE_HAS_CUDA
  if (Cuda::available()) return;
  throw Error("--backend cuda: no GPU was found, or its driver is missing or too old");
#else
  throw Error("--backend cuda: this mortree was built without CUDA");
#endif
}

/// Reads the inputs, and calls `command(job)` on the back end that the options ask for, in the
/// precision that the inputs need.
template <class Command>
Summary dispatch(const Options& options, ReadInputs read, [[maybe_unused]] CpuTime cpu_time,
                 const Command& command) {
  if (options.backend == "cuda") require_gpu();
  Stopwatch load;
  Inputs<double> inputs = load.time([&] { return read(options); });
#ifdef MORTREE_HAS_CUDA
  // Even asking whether there is a GPU starts CUDA, so that comes last.
  if (options.backend == "cuda" ||
      (options.backend == "auto" &&
       outlasts_gpu_start(cpu_time(options, inputs), Cpu().threads()) && Cuda::available())) {
    return run_on<Cuda>(options, std::move(inputs), load, command);
  }
#endif
  return run_on<Cpu>(options, std::move(inputs), load, command);
}

}  // namespace mortree::cli
