#pragma once

#include <chrono>
#include <cmath>
#include <type_traits>

#include <mortree/buffer.hpp>
#include <mortree/bvh.hpp>
#include <mortree/io.hpp>

#include "box.hpp"
#include "options.hpp"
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
  Backend backend = {};
  Stopwatch load = {}, build = {}, query = {}, write = {};

  /// Reads FILE, at the frame and with the box that the options ask for.
  io::Model<T> load_model() {
    io::Model<T> model = load.time([&] { return io::load<T>(options.file, {options.frame}); });
    apply_box_options(options, model);
    return model;
  }

  auto build_points(const std::vector<Vec<T, 3>>& vertices, const Cell<T, 3>& cell = open_space) {
    return build_tree([&](const BuildOptions& settings) {
      return Bvh(backend, periodic(points(to_backend(backend, vertices)), cell), settings);
    });
  }

  /// Over the model's vertices, in its box if it has one.
  auto build_cloud(const io::Model<T>& cloud) {
    return build_points(cloud.vertices, cloud.cell.value_or(open_space));
  }

  auto build_triangles(const io::Model<T>& mesh) {
    return build_tree([&](const BuildOptions& settings) {
      const auto vertices = to_backend(backend, mesh.vertices);
      const auto corners = to_backend(backend, mesh.triangles);
      return Bvh(backend, triangles(vertices, corners), settings);
    });
  }

  /// Ends the summary with where the job ran and how long each step took.
  void describe(Summary& summary) const {
    if (options.output) summary.add("output", *options.output);
    summary.add("backend", std::is_same_v<Backend, Cpu> ? "cpu" : "cuda");
    summary.add("device", backend.name());
    summary.add("precision", std::is_same_v<T, float> ? "float" : "double");
    summary.add("load_ms", load.milliseconds());
    summary.add("build_ms", build.milliseconds());
    if (query.has_run()) summary.add("query_ms", query.milliseconds());
    if (write.has_run()) summary.add("write_ms", write.milliseconds());
  }

 private:
  static constexpr Cell<T, 3> open_space{{}, {}};

  // The tree can name a bad primitive, but not the file that it came from.
  template <class Make>
  auto build_tree(const Make& make) {
    try {
      return build.time([&] { return make(BuildOptions{options.leaf_size}); });
    } catch (const InputError& error) {
      fail(options.file, ": ", error.what());
    }
  }
};

template <class T, class Backend, class Command>
Summary run_job(const Options& options, const Command& command) {
  Job<T, Backend> job{options};
  // The GPU starts up at its first wait, which would otherwise count as part of the build.
  job.backend.synchronize();
  Summary summary = command(job);
  job.describe(summary);
  return summary;
}

template <class Backend, class Command>
Summary run_on(const Options& options, const Command& command) {
  return options.use_double ? run_job<double, Backend>(options, command)
                            : run_job<float, Backend>(options, command);
}

/// Calls `command(job)` with the back end and the precision that the options ask for.
template <class Command>
Summary dispatch(const Options& options, const Command& command) {
#ifdef MORTREE_HAS_CUDA
  if (options.backend != "cpu" && Cuda::available()) return run_on<Cuda>(options, command);
  constexpr const char* obstacle = "no GPU was found, or its driver is missing or too old";
#else
  constexpr const char* obstacle = "this mortree was built without CUDA";
#endif
  if (options.backend == "cuda") throw Error(join("--backend cuda: ", obstacle));
  return run_on<Cpu>(options, command);
}

}  // namespace mortree::cli
