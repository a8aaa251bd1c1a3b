#include <algorithm>

#include "commands.hpp"
#include "job.hpp"
#include "picture.hpp"
#include "progress.hpp"
#include "stage.hpp"

namespace mortree::cli {
namespace {

struct RayTally {
  Offset hits = 0;
  double value_sum = 0;  ///< The sum of the x of every pixel's mean.
};

/// Calls `use(PixelMean)` for each pixel in turn. It takes them in passes, which bound both the
/// memory and the time between two updates of the bar.
template <class T, class Backend, class Use>
RayTally expose(const Backend& backend, const Shot<T>& shot, const Use& use) {
  constexpr int sums_per_pass = std::is_same_v<Backend, Cpu> ? 1 << 15 : 1 << 19;
  const Index pixels = shot.width * shot.height;
  const Index step = std::min(pixels, sums_per_pass / shot.sums_per_pixel());
  const auto sums_of = [&](Index count) {
    return static_cast<std::size_t>(count) * static_cast<std::size_t>(shot.sums_per_pixel());
  };
  Buffer<SampleSum, Backend> buffer(backend, sums_of(step));
  ProgressBar bar;
  RayTally tally;
  for (Index first = 0; first < pixels; first += step) {
    const Index count = std::min(step, pixels - first);
    const auto pass = buffer.span().subspan(0, sums_of(count));
    sample_pixels(backend, shot, first, pass);
    const std::vector<SampleSum> sums = to_host(backend, pass);
    for (auto sum = sums.begin(); sum != sums.end();) {
      Vec3d value{};
      int hits = 0;
      for (const auto end = sum + shot.sums_per_pixel(); sum != end; ++sum) {
        value = value + converted<double>(sum->value);
        hits += sum->hits;
      }
      const PixelMean pixel{value * (1.0 / shot.samples), static_cast<double>(hits) / shot.samples};
      tally.hits += hits;
      tally.value_sum += pixel.value.x;
      use(pixel);
    }
    bar.show(static_cast<double>(first + count) / pixels);
  }
  return tally;
}

/// The cost that gets the hottest colour, from a small preview. A few grazing rays cost far more
/// than the rest, and are left out.
template <class T, class Backend>
double usual_max_cost(const Backend& backend, Shot<T> shot) {
  shot.width = shot.height = 128;
  shot.samples = 1;
  std::vector<double> costs;
  expose(backend, shot, [&](const PixelMean& pixel) { costs.push_back(pixel.value.x); });
  // Nor does the empty sky count, around a model that is small in the picture.
  const double least = *std::min_element(costs.begin(), costs.end());
  costs.erase(std::remove(costs.begin(), costs.end(), least), costs.end());
  if (costs.empty()) return std::max(least, 1.0);
  const auto high = costs.end() - 1 - static_cast<std::ptrdiff_t>(costs.size() / 200);
  std::nth_element(costs.begin(), high, costs.end());
  return *high;
}

template <class T>
Shot<T> plan_shot(const RenderOptions& options, const SceneView<T>& scene, const Framing& framing) {
  const auto& [eye, forward, right, up] = framing.camera;
  if (!(std::max({std::abs(eye.x), std::abs(eye.y), std::abs(eye.z)}) <= coordinate_limit<T>())) {
    fail("the camera is past the limit of coordinates, from where it would see nothing");
  }
  const double ao_distance = options.ao_distance.value_or(framing.diagonal / 4);
  return {scene,
          {converted<T>(eye), converted<T>(forward), converted<T>(right), converted<T>(up)},
          options.mode,
          options.width,
          options.height,
          options.sample_count(),
          static_cast<T>(std::clamp<double>(ao_distance, std::numeric_limits<T>::min(),
                                            std::numeric_limits<T>::max()))};
}

template <class T>
Summary describe_scene(const Options& options, const io::SceneModel<T>& scene,
                       const Framing& framing) {
  std::size_t triangles = 0;
  for (const Instance<T>& instance : scene.instances) {
    triangles += scene.meshes[static_cast<std::size_t>(instance.geometry)].triangles.size();
  }
  Summary summary;
  summary.add("file", options.file);
  summary.add("triangles", triangles);
  summary.add("meshes", scene.meshes.size());
  summary.add("instances", scene.instances.size());
  summary.add("mode", std::string(mode_names[static_cast<int>(options.render.mode)]));
  summary.add("width", options.render.width);
  summary.add("height", options.render.height);
  summary.add("eye", as_printed(converted<T>(framing.camera.eye)));
  summary.add("target", as_printed(converted<T>(framing.target)));
  return summary;
}

template <class T, class Backend>
Summary render(Job<T, Backend>& job, OutputFile& output) {
  const Options& options = job.options;
  const Backend& backend = job.backend;
  io::SceneModel<T>& model = job.inputs.scene;
  keep_visible(model);
  if (model.instances.empty()) fail(options.file, ": its scene shows no triangles");

  std::vector<RayBvh<Triangle<T, 3>, Backend>> trees;
  std::vector<Geometry<T>> geometries;
  geometries.reserve(model.meshes.size());
  for (const io::Model<T>& mesh : model.meshes) {
    geometries.emplace_back(trees.emplace_back(job.ray_tree(mesh)).view());
  }
  const auto scene = job.build_from(options.file, [&] {
    return Scene<T, Backend>(backend, geometries, to_backend(backend, model.instances));
  });

  const Framing framing = frame(options.render, outline_of(model));
  const Shot<T> shot = plan_shot(options.render, scene.view(), framing);
  double max_cost = options.render.max_cost.value_or(0);
  if (shot.mode == RenderMode::cost && max_cost == 0) {
    max_cost = job.query.time([&] { return usual_max_cost(backend, shot); });
  }
  Picture picture(options.render, max_cost);
  const RayTally tally = job.query.time(
      [&] { return expose(backend, shot, [&](const PixelMean& pixel) { picture.add(pixel); }); });
  job.write.time([&] { picture.write(output); });

  const Index pixels = shot.width * shot.height;
  Summary summary = describe_scene(options, model, framing);
  summary.add("samples", shot.samples);
  summary.add("rays", Offset{pixels} * shot.samples);
  summary.add("hits", tally.hits);
  if (shot.mode == RenderMode::ao) summary.add("ao_distance", as_printed(shot.ao_distance));
  if (shot.mode == RenderMode::cost) {
    summary.add("mean_cost", tally.value_sum / pixels);
    summary.add("max_cost", max_cost);
  }
  return summary;
}

}  // namespace

Summary run_render(const Options& options) {
  OutputFile output(with_extension(options.output.value(), ".png"), {options.file});
  return dispatch(options, read_scene, render_time, [&](auto& job) { return render(job, output); });
}

}  // namespace mortree::cli
