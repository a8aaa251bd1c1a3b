#include <embree3/rtcore.h>

#include <memory>

#include <mortree/rays.hpp>

#include "ray_rows.hpp"

namespace mortree::bench {
namespace {

using Model = io::Model<float>;

/// One mesh in Embree, with as many threads as the CPU back end.
class EmbreeMesh {
 public:
  /// `RTC_SCENE_FLAG_ROBUST` is Embree's watertight mode.
  EmbreeMesh(const Model& mesh, RTCBuildQuality quality, RTCSceneFlags flags)
      : vertices_(mesh.vertices),
        device_(rtcNewDevice(("threads=" + std::to_string(cpu_.threads())).c_str()),
                rtcReleaseDevice),
        scene_(rtcNewScene(device_.get()), rtcReleaseScene),
        geometry_(rtcNewGeometry(device_.get(), RTC_GEOMETRY_TYPE_TRIANGLE), rtcReleaseGeometry) {
    // Embree reads 16 bytes of the last vertex.
    vertices_.emplace_back();
    rtcSetSharedGeometryBuffer(geometry_.get(), RTC_BUFFER_TYPE_VERTEX, 0, RTC_FORMAT_FLOAT3,
                               vertices_.data(), 0, sizeof(Vec3f), mesh.vertices.size());
    rtcSetSharedGeometryBuffer(geometry_.get(), RTC_BUFFER_TYPE_INDEX, 0, RTC_FORMAT_UINT3,
                               mesh.triangles.data(), 0, sizeof(Vec3i), mesh.triangles.size());
    rtcSetGeometryBuildQuality(geometry_.get(), quality);
    rtcSetSceneBuildQuality(scene_.get(), quality);
    rtcSetSceneFlags(scene_.get(), flags);
    rtcAttachGeometry(scene_.get(), geometry_.get());
    rebuild();
  }

  void rebuild() const {
    rtcUpdateGeometryBuffer(geometry_.get(), RTC_BUFFER_TYPE_VERTEX, 0);
    rtcCommitGeometry(geometry_.get());
    rtcCommitScene(scene_.get());
    expect(rtcGetDeviceError(device_.get()) == RTC_ERROR_NONE, "embree", "the build failed");
  }

  void trace(const std::vector<Ray3f>& rays, std::vector<Hit<float>>& hits) const {
    for_each(cpu_, rays.size(), [&](Index i) {
      const auto& [from, along, tmin, tmax] = Span(rays)[i];
      RTCRayHit query{{from.x, from.y, from.z, tmin, along.x, along.y, along.z, 0, tmax, ~0U, 0, 0},
                      {}};
      query.hit.geomID = RTC_INVALID_GEOMETRY_ID;
      RTCIntersectContext context;
      rtcInitIntersectContext(&context);
      rtcIntersect1(scene_.get(), &context, &query);
      hits[static_cast<std::size_t>(i)] =
          query.hit.geomID == RTC_INVALID_GEOMETRY_ID
              ? Hit<float>{}
              : Hit<float>{static_cast<Index>(query.hit.primID), query.ray.tfar, query.hit.u,
                           query.hit.v};
    });
  }

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

  Cpu cpu_;
  std::vector<Vec3f> vertices_;
  Owned<RTCDevice> device_;
  Owned<RTCScene> scene_;
  Owned<RTCGeometry> geometry_;
};

void add_rows_of(Suite& suite, const std::string& name, const Model& mesh) {
  const Cpu cpu;
  const auto rays = random_rays(mesh, ray_count);
  std::vector<Hit<float>> expected(rays.size());
  std::vector<Hit<float>> hits(rays.size());
  closest_hits(cpu, RayBvh(cpu, triangles(mesh.vertices, mesh.triangles)), rays, expected);

  const auto add = [&](const char* prefix, RTCBuildQuality quality, RTCSceneFlags flags,
                       bool times_build) {
    const std::string row = prefix + name;
    if (!suite.wants(row)) return;
    const EmbreeMesh rival(mesh, quality, flags);
    const double ms =
        suite.time(cpu, [&] { times_build ? rival.rebuild() : rival.trace(rays, hits); });
    if (times_build) rival.trace(rays, hits);
    suite.rows.push_back({row, ms, compare_hits(row, hits, expected, mesh)});
  };
  add("embree-build-fast/", RTC_BUILD_QUALITY_LOW, RTC_SCENE_FLAG_DYNAMIC | RTC_SCENE_FLAG_ROBUST,
      true);
  add("embree-build-high/", RTC_BUILD_QUALITY_HIGH, RTC_SCENE_FLAG_ROBUST, true);
  add("embree-rays/", RTC_BUILD_QUALITY_HIGH, RTC_SCENE_FLAG_ROBUST, false);
  add("embree-default-rays/", RTC_BUILD_QUALITY_MEDIUM, RTC_SCENE_FLAG_NONE, false);
}

}  // namespace

std::vector<Hit<float>> embree_hits(const Model& mesh, const std::vector<Ray3f>& rays) {
  std::vector<Hit<float>> hits(rays.size());
  EmbreeMesh(mesh, RTC_BUILD_QUALITY_MEDIUM, RTC_SCENE_FLAG_ROBUST).trace(rays, hits);
  return hits;
}

void add_embree_rows(Suite& suite) {
  for_each_mesh(
      suite, {"embree-build-fast/", "embree-build-high/", "embree-rays/", "embree-default-rays/"},
      [&](const std::string& name, const Model& mesh) { add_rows_of(suite, name, mesh); });
}

}  // namespace mortree::bench
