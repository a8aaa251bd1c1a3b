// A path tracer: three instances of a mesh on a ground, under a sky and a sun. The scene's view is
// a member of the kernel, which traces its rays one by one.
//
//   path_tracer [OUT.png [SAMPLES [MESH]]]
//
// The defaults are path_tracer.png, 256 samples a pixel on a GPU or 16 on the CPU, and a knot.
// Compile this file as CUDA if mortree has its CUDA back end, and as C++ otherwise.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include <stb_image_write.h>

#include <mortree/for_each.hpp>
#include <mortree/io.hpp>
#include <mortree/scene.hpp>
#include <mortree/trace.hpp>

#include "../sample.hpp"

namespace {

using mortree::Index;
using mortree::Ray3f;
using mortree::Vec3f;
using Mesh = mortree::io::Model<float>;

constexpr int width = 720, height = 360, most_bounces = 4;
constexpr float pi = 3.14159265F;

MORTREE_HOST_DEVICE Vec3f tinted(const Vec3f& light, const Vec3f& color) {
  return {light.x * color.x, light.y * color.y, light.z * color.z};
}

/// Each pixel has its own generator, so the picture does not depend on the order of the threads.
struct Random {
  std::uint32_t state;

  /// In [0, 1).
  MORTREE_HOST_DEVICE float next() {
    state = state * 1664525U + 1013904223U;
    std::uint32_t bits = (state ^ (state >> 16)) * 0x9E3779B9U;
    bits = (bits ^ (bits >> 15)) * 0x9E3779B9U;
    return static_cast<float>(bits >> 8) * 0x1p-24F;
  }

  MORTREE_HOST_DEVICE Vec3f on_sphere() {
    const float z = 1 - 2 * next(), angle = 2 * pi * next();
    const float radius = std::sqrt(1 - z * z);
    return {radius * std::cos(angle), radius * std::sin(angle), z};
  }
};

struct RenderPixel {
  mortree::SceneView<float> scene;
  const Vec3f* albedos;  ///< By instance.
  int samples;
  Vec3f* pixels;

  MORTREE_HOST_DEVICE void operator()(Index pixel) const {
    const Vec3f eye{0, 3.2F, 9};
    const Vec3f forward = normalized(Vec3f{0, 0.8F, 0} - eye), right{1, 0, 0},
                up = cross(right, forward);
    constexpr float pixel_size = 0.74F / width;
    const Index row = pixel / width, column = pixel % width;

    Random random{static_cast<std::uint32_t>(pixel)};
    Vec3f sum{};
    for (int sample = 0; sample < samples; ++sample) {
      const float x = (static_cast<float>(column) + random.next() - width / 2.0F) * pixel_size;
      const float y = (static_cast<float>(row) + random.next() - height / 2.0F) * pixel_size;
      sum += light_along({eye, normalized(forward + right * x - up * y)}, random);
    }
    pixels[pixel] = sum * (1 / static_cast<float>(samples));
  }

  MORTREE_HOST_DEVICE Vec3f light_along(Ray3f ray, Random& random) const {
    const Vec3f sun{0.85F, 0.76F, 0.6F}, horizon{0.5F, 0.52F, 0.56F}, zenith{0.26F, 0.36F, 0.56F};
    Vec3f light{}, throughput{1, 1, 1};
    for (int bounce = 0; bounce <= most_bounces; ++bounce) {
      const mortree::SurfaceHit<float> hit = mortree::closest_hit(scene, ray);
      if (!hit) return light + tinted(throughput, horizon + (zenith - horizon) * ray.direction.y);
      const Vec3f normal = dot(hit.normal, ray.direction) < 0 ? hit.normal : hit.normal * -1;
      throughput = tinted(throughput, albedos[hit.instance]);

      // A bounce would seldom find the sun, so each hit asks a point of it with a shadow ray.
      const Vec3f to_sun = normalized(Vec3f{-0.55F, 0.75F, 0.45F} + random.on_sphere() * 0.06F);
      const float cosine = dot(normal, to_sun);
      if (cosine > 0 && !mortree::any_hit(scene, {safe_origin(ray, hit, to_sun), to_sun})) {
        light += tinted(throughput, sun) * cosine;
      }

      // This sum is spread as the cosine, which is a diffuse surface's own weight. Shrinking the
      // sphere a little keeps the sum from vanishing.
      const Vec3f direction = normalized(normal + random.on_sphere() * 0.999F);
      ray = {safe_origin(ray, hit, direction), direction};
    }
    return light;
  }
};

/// A closed tube around a trefoil.
Mesh knot() {
  constexpr int rings = 512, sides = 64;
  const auto center = [](float t) {
    return Vec3f{std::sin(t) + 2 * std::sin(2 * t), std::cos(t) - 2 * std::cos(2 * t),
                 -std::sin(3 * t)};
  };
  const auto vertex = [](int ring, int side) { return ring % rings * sides + side % sides; };
  Mesh mesh;
  for (int i = 0; i < rings; ++i) {
    const float t = 2 * pi * static_cast<float>(i) / rings;
    const Vec3f along = normalized(center(t + 0.01F) - center(t - 0.01F));
    const Vec3f across = normalized(cross(along, Vec3f{0, 0, 1}));
    for (int j = 0; j < sides; ++j) {
      const float angle = 2 * pi * static_cast<float>(j) / sides;
      const Vec3f outward = across * std::cos(angle) + cross(along, across) * std::sin(angle);
      mesh.vertices.push_back(center(t) + outward * 0.45F);
      mesh.triangles.push_back({vertex(i, j), vertex(i + 1, j + 1), vertex(i + 1, j)});
      mesh.triangles.push_back({vertex(i, j), vertex(i, j + 1), vertex(i + 1, j + 1)});
    }
  }
  return mesh;
}

/// Scales a mesh with these bounds to a size of 2, turns it about y, and stands it at (x, 0, z).
mortree::Transform<float> standing(const mortree::Box3f& box, float turn, float x, float z) {
  const Vec3f size = box.max - box.min, middle = (box.min + box.max) * 0.5F;
  if (size == Vec3f{}) throw std::runtime_error("MESH is a single point");
  const float scale = 2 / std::max({size.x, size.y, size.z});
  const float c = scale * std::cos(turn), s = scale * std::sin(turn);
  return {{{c, 0, s, x - c * middle.x - s * middle.z},
           {0, scale, 0, -scale * box.min.y},
           {-s, 0, c, z + s * middle.x - c * middle.z}}};
}

template <class Backend>
std::vector<Vec3f> render(const Backend& backend, const Mesh& mesh, int samples) {
  // A tree keeps its own copy of the triangles, so these buffers need not outlive the build.
  const auto tree_of = [&](const Mesh& from) {
    const auto vertices = mortree::to_backend(backend, from.vertices);
    const auto corners = mortree::to_backend(backend, from.triangles);
    return mortree::RayBvh(backend, mortree::triangles(vertices, corners));
  };
  const auto model = tree_of(mesh);
  const auto ground = tree_of({{{-200, 0, 100}, {200, 0, 100}, {0, 0, -200}}, {{0, 1, 2}}});

  const mortree::Box3f box = model.bounds(backend);
  const std::vector<mortree::Instance<float>> instances{{0, standing(box, 0.6F, -2.3F, -0.4F)},
                                                        {0, standing(box, 0, 0, 0.8F)},
                                                        {0, standing(box, -0.9F, 2.3F, -0.4F)},
                                                        {1}};
  const auto albedos = mortree::to_backend(
      backend,
      std::vector<Vec3f>{
          {0.05F, 0.4F, 0.5F}, {0.85F, 0.2F, 0.07F}, {0.85F, 0.58F, 0.1F}, {0.7F, 0.7F, 0.7F}});
  const mortree::Scene<float, Backend> scene(backend, {model.view(), ground.view()},
                                             mortree::to_backend(backend, instances));

  // On the GPU, for_each launches a kernel with a thread for each pixel; `kernel<<<...>>>` would
  // do.
  mortree::Buffer<Vec3f, Backend> pixels(backend, width * height);
  const auto start = std::chrono::steady_clock::now();
  mortree::for_each(backend, pixels.size(),
                    RenderPixel{scene.view(), albedos.data(), samples, pixels.data()});
  backend.synchronize();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%d x %d x %d paths in %.3f s on %s\n", width, height, samples, elapsed.count(),
              backend.name().c_str());
  return mortree::to_host(backend, pixels);
}

/// With `samples` = 0, the back end decides.
std::vector<Vec3f> render(const Mesh& mesh, int samples) {
#ifdef MORTREE_HAS_CUDA
  if (mortree::Cuda::available()) return render(mortree::Cuda{}, mesh, samples > 0 ? samples : 256);
#endif
  return render(mortree::Cpu{}, mesh, samples > 0 ? samples : 16);
}

void write_png(const std::string& name, const std::vector<Vec3f>& pixels) {
  std::vector<std::uint8_t> bytes;
  Vec3f sum{};
  for (const Vec3f& pixel : pixels) {
    sum += pixel;
    for (const float light : {pixel.x, pixel.y, pixel.z}) {
      const float level = 255 * std::pow(std::min(light, 1.0F), 1 / 2.2F);
      bytes.push_back(static_cast<std::uint8_t>(std::lround(level)));
    }
  }
  if (stbi_write_png(name.c_str(), width, height, 3, bytes.data(), 0) == 0) {
    throw std::runtime_error(name + ": cannot write");
  }
  std::printf("wrote %s, of mean light %.3f\n", name.c_str(),
              (sum.x + sum.y + sum.z) / (3 * width * height));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string name = argc > 1 ? argv[1] : "path_tracer.png";
    // Insisting on the extension keeps a mesh that is given first from being overwritten.
    if (argc > 4 || std::filesystem::path(name).extension() != ".png") {
      throw std::runtime_error("usage: path_tracer [OUT.png [SAMPLES [MESH]]]");
    }
    const int samples = argc > 2 ? sample::parse("SAMPLES", argv[2], 1, 1000000) : 0;
    const Mesh mesh = argc > 3 ? mortree::io::load(argv[3]) : knot();
    if (mesh.triangles.empty()) throw std::runtime_error("MESH has points but no triangles");
    write_png(name, render(mesh, samples));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "path_tracer: %s\n", error.what());
    return 1;
  }
}
