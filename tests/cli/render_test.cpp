#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#include <stb_image.h>

#include "support.hpp"

namespace mortree::cli::test {
namespace {

using Color = std::vector<int>;

struct Image {
  int width = 0, height = 0;
  std::vector<Color> pixels;

  explicit Image(const std::filesystem::path& path) {
    stbi_uc* const bytes = stbi_load(path.c_str(), &width, &height, nullptr, 3);
    REQUIRE(bytes != nullptr);
    for (int i = 0; i < width * height; ++i) pixels.emplace_back(bytes + 3 * i, bytes + 3 * i + 3);
    stbi_image_free(bytes);
  }

  const Color& at(int x, int y) const {
    const int index = y * width + x;
    return pixels.at(static_cast<std::size_t>(index));
  }
};

const Color background{32, 38, 50}, facing_z{128, 128, 255};

/// Sees the square from (-2, -2) to (2, 2) of the plane z = 0.
const std::string square_view = " --eye 0,0,2 --target 0,0,0 --fov 90";

/// One mesh, which is `triangle_obj`, under these nodes.
std::string gltf_of(const std::string& nodes) {
  return R"({"asset":{"version":"2.0"},"nodes":[)" + nodes + R"(],
    "meshes":[{"primitives":[{"attributes":{"POSITION":0}}]}],
    "accessors":[{"bufferView":0,"componentType":5126,"count":3,"type":"VEC3"}],
    "bufferViews":[{"buffer":0,"byteLength":36}],"buffers":[{"byteLength":36,"uri":
    "data:application/octet-stream;base64,AAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAgD8AAAAA"}]})";
}

}  // namespace

TEST_CASE_FIXTURE(Folder, "a picture has the model where the camera puts it") {
  write("t.obj", "v 0 0 0\nv 2.1 0 0\nv 0 1.05 0\nf 1 2 3\n");
  const std::string render =
      "render t.obj -o t.png --mode normals --width 24 --height 16" + square_view;
  for (const bool is_turned : {false, true}) {
    const Fields fields =
        summary(render + " --samples 1" + (is_turned ? " --up 1,0,0 --double" : ""));
    const Image image(path("t.png"));
    REQUIRE_EQ(image.width, 24);
    REQUIRE_EQ(image.height, 16);
    int hits = 0;
    for (int i = 0; i < 24 * 16; ++i) {
      const int column = i % 24, row = i / 24;
      const double right = (column - 11.5) / 4, up = (7.5 - row) / 4;
      const double x = is_turned ? up : right, y = is_turned ? -right : up;
      const bool is_hit = x > 0 && y > 0 && x + 2 * y < 2.1;
      hits += is_hit ? 1 : 0;
      CHECK(image.at(column, row) == (is_hit ? facing_z : background));
    }
    CHECK_EQ(fields["rays"], "384");
    CHECK_EQ(fields.number("hits"), hits);
  }

  // With many samples, both the hits and the blended colours measure the triangle's area.
  const double covered = 2.1 * 1.05 / 2 * 16;
  CHECK_EQ(summary(render + " --samples 100").number("hits") / 100,
           doctest::Approx(covered).epsilon(0.01));
  double blue = 0;
  for (const Color& color : Image(path("t.png")).pixels) blue += color[2] - background[2];
  CHECK_EQ(blue / (255 - background[2]), doctest::Approx(covered).epsilon(0.01));
}

TEST_CASE_FIXTURE(Folder, "occlusion under a ceiling is what the integral gives") {
  write("room.obj",
        "v -99 -99 0\nv 99 -99 0\nv 0 99 0\nv -99 -99 1\nv 99 -99 1\nv 0 99 1\nf 1 2 3\nf 4 5 6\n");
  for (const double reach : {0.5, 2.0, 8.0}) {
    summary(
        "render room.obj -o ao.png --eye 0,0,0.5 --target 0,0,0 --fov 1 --width 1 --height 1 "
        "--samples 1000 --ao-distance " +
        std::to_string(reach));
    // The mean of min(t / reach, 1) for t = 1 / cos, weighted by that cosine.
    const double height = std::min(1 / reach, 1.0);
    CHECK_LT(
        std::abs(Image(path("ao.png")).at(0, 0)[0] - 255 * std::pow(height * (2 - height), 0.75)),
        1);
  }
}

TEST_CASE_FIXTURE(Folder, "the camera frames a model of any shape, size and place") {
  const std::pair<std::string, std::string> cases[] = {
      {triangle_obj, ""},
      {triangle_obj, "--up 0,0,1 --fov 100"},
      {"v 0 0 0\nv 1e-9 0 0\nv 0 0 1e-9\nv 5 5 5\nf 1 2 3\n", ""},
      {"v 1e9 0 0\nv 1e9 9 0\nv 1e9 0 3\nf 1 2 3\n", "--double"}};
  for (const auto& test : cases) {
    INFO(test.first, test.second);
    write("m.obj", test.first);
    summary("render m.obj -o m.png --width 60 --height 50 --samples 16 " + test.second);
    const Image image(path("m.png"));
    int margin = 99;
    for (int i = 0; i < 60 * 50; ++i) {
      const int x = i % 60, y = i / 60;
      if (image.at(x, y) != background) margin = std::min({margin, x, y, 59 - x, 49 - y});
    }
    CHECK_GE(margin, 1);
    CHECK_LE(margin, 4);
  }
  write("m.obj", "v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n");
  CHECK_GT(summary("render m.obj -o m.png --width 9 --height 9 --eye 0.5,3,0.5").number("hits"), 0);
  write("m.obj", "v 1 2 3\nf 1 1 1\n");
  CHECK_EQ(summary("render m.obj -o m.png --width 9 --height 9")["hits"], "0");
}

TEST_CASE_FIXTURE(Folder, "a glTF's nodes are instances, even mirrored or squashed") {
  write("s.gltf", gltf_of(R"({"mesh":0}, {"mesh":0,"scale":[-1,1,1]}, {"mesh":0,"scale":[0,0,0]},
                             {"mesh":0,"scale":[1,1,0],"translation":[0,-2,0]})"));
  const Fields fields =
      summary("render s.gltf -o s.png --mode normals --width 16 --height 16" + square_view);
  CHECK_EQ(fields["instances"], "3");
  CHECK_EQ(fields["meshes"], "2");
  const Image image(path("s.png"));
  CHECK(image.at(8, 7) == facing_z);
  CHECK(image.at(7, 7) == facing_z);
  CHECK(image.at(8, 15) == facing_z);
  CHECK(image.at(7, 15) == background);

  write("s.gltf", gltf_of(R"({"mesh":0,"scale":[0,0,0]})"));
  check_refused("render s.gltf -o s.png", "s.gltf: its scene shows no triangles");
}

TEST_CASE_FIXTURE(Folder, "a picture depends on neither back end, threads nor tree") {
  // On the CPU this takes two passes.
  const std::string render =
      R"( render "$DATA/knot.ply" --width 190 --height 180 --samples 2 --mode )";
  for (const std::string mode : {"ao", "normals"}) {
    const std::string command = render + mode;
    summary(command + " -o a.png");
    shell(R"(OMP_NUM_THREADS=3 "$PROGRAM")" + command + " -o b.png --backend cpu --quality fast");
    CHECK(read("a.png") == read("b.png"));
  }
}

TEST_CASE_FIXTURE(Folder, "the heat map is hotter on the model, on a scale that can be set") {
  const std::string render =
      R"(render "$DATA/knot.ply" -o c.png --mode cost --width 64 --height 32)";
  const Fields fields = summary(render);
  CHECK_GT(fields.number("mean_cost"), 1);
  CHECK_GT(fields.number("max_cost"), 2 * fields.number("mean_cost"));
  const Image usual(path("c.png"));
  CHECK_LT(usual.at(0, 0)[0], 30);
  CHECK_GT(std::max_element(usual.pixels.begin(), usual.pixels.end())->front(), 200);

  summary(render + " --max-cost 1");
  CHECK(Image(path("c.png")).at(32, 8) == Color{255, 255, 190});
}

TEST_CASE_FIXTURE(Folder, "a bad picture is refused, and leaves the old one") {
  write("t.obj", triangle_obj);
  write("t.png", "old");
  const std::string render = "render t.obj -o t.png ";
  check_fails("mortree render t.obj", 2, "--output");
  check_fails("mortree " + render + "--mode wire", 2, "ao|normals|cost");
  check_fails("mortree " + render + "--eye 1,2", 2, "--eye needs 3 numbers");
  check_refused("render missing.obj -o t.jpg", "expected .png");
  check_refused(render + "--width 100000", "--width must be from 1 to 8192");
  check_refused(render + "--samples 0", "--samples must be from 1");
  check_refused(render + "--fov 180", "--fov must be between 0 and 180");
  check_refused(render + "--ao-distance 0", "more than zero");
  check_refused(render + "--target 0,nan,0", "--target");
  check_refused(render + "--up 0,0,0", "--up must not be zero");
  check_refused(render + "--eye 1,2,3 --target 1,2,3", "--eye is at --target");
  check_refused(render + "--up 0,0,1" + square_view, "--up lies along the line of sight");
  check_refused(render + "--eye 0,0,1e30", "past the limit");
  // LLVM's OpenMP needs a file of two blocks to start.
  check_fails("ulimit -f 2; mortree " + render + "--samples 1", 1, "t.png: cannot write");
  CHECK_EQ(read("t.png"), "old");
  CHECK_EQ(listing(), "t.obj t.png");
}

TEST_CASE_FIXTURE(Folder, "long work shows a bar on a terminal, and nowhere else") {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE((terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0));
  REQUIRE_EQ(dup2(terminal, 9), 9);  // A shell can name only the first ten.
  // Both would take hours, and are stopped when the later one has drawn its bar.
  const Outcome outcome = shell("terminal=" + std::string(ptsname(terminal)) + R"(
    set -- render "$DATA/knot.ply" --backend cpu --width 8000 --height 8000 --samples 4096
    "$PROGRAM" "$@" -o quiet.png 2>quiet.txt & quiet=$!
    "$PROGRAM" "$@" -o shown.png 2>$terminal & shown=$!
    timeout 60 head -c 90 <&9
    kill $quiet $shown
    wait)");
  close(9);
  close(terminal);
  CHECK(contains(outcome.out, "]   0% "));
  CHECK_EQ(read("quiet.txt"), "");
  CHECK_EQ(listing(), "quiet.txt");
}

}  // namespace mortree::cli::test
