#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include <mortree/io.hpp>

#include "support.hpp"

namespace mortree::cli::test {
namespace {

using Cloud = std::vector<Vec3d>;

/// Whole coordinates give exact squared distances, and plenty of ties and duplicates.
Cloud write_lattice(const Folder& folder, const std::string& name, std::size_t count) {
  std::mt19937 random(static_cast<unsigned>(count));
  Cloud cloud(count);
  std::ostringstream text;
  for (Vec3d& point : cloud) {
    for (int axis = 0; axis < 3; ++axis) point[axis] = static_cast<double>(random() % 6);
    text << point.x << ' ' << point.y << ' ' << point.z << '\n';
  }
  folder.write(name, text.str());
  return cloud;
}

double distance(const Vec3d& a, const Vec3d& b) { return std::sqrt(dot(a - b, a - b)); }

Rows all_pairs(const Cloud& cloud, const Cloud& queries) {
  Rows pairs;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    for (std::size_t j = 0; j < cloud.size(); ++j) {
      pairs.push_back({double(i), double(j), distance(queries[i], cloud[j])});
    }
  }
  return pairs;
}

Rows nearest(Rows pairs, std::size_t k) {
  std::stable_sort(pairs.begin(), pairs.end(), [](const Row& a, const Row& b) {
    return std::pair(a[0], a[2]) < std::pair(b[0], b[2]);
  });
  std::map<double, std::size_t> taken;
  return only(pairs, [&](const Row& pair) { return taken[pair[0]]++ < k; });
}

bool is_not_self(const Row& pair) { return pair[0] != pair[1]; }
bool is_in_half(const Row& pair) { return pair[0] < pair[1]; }

/// Distances in the form that a run in float gives.
Rows in_float(Rows rows) {
  for (Row& row : rows) row[2] = static_cast<float>(row[2]);
  return rows;
}

constexpr const char* batchings[] = {"", " --batch-size 100", " --batch-size 1"};

}  // namespace

TEST_CASE_FIXTURE(Folder, "knn agrees with brute force, in one batch or many") {
  const Cloud cloud = write_lattice(*this, "p.xyz", 260);
  const Rows own = all_pairs(cloud, cloud);
  const Rows other = all_pairs(cloud, write_lattice(*this, "q.xyz", 37));
  // With k = 1, duplicates of a lower id push self out of its own row.
  const std::pair<std::string, Rows> cases[] = {
      {"-k 5", nearest(own, 5)},
      {"-k 1 --exclude-self", nearest(only(own, is_not_self), 1)},
      {"-k 70 --queries q.xyz", nearest(other, 70)},
      {"-k 4 --queries q.xyz --exclude-self", nearest(only(other, is_not_self), 4)}};
  for (const auto& [flags, expected] : cases) {
    for (const char* batching : batchings) {
      const std::string arguments = "knn p.xyz --double -o out.csv " + flags + batching;
      INFO(arguments);
      CHECK_EQ(summary(arguments).number("found"), double(expected.size()));
      CHECK(read_rows("out.csv") == expected);
    }
    summary("knn p.xyz -o out.npy " + flags);
    CHECK(read_rows("out.npy") == in_float(expected));
  }
}

TEST_CASE_FIXTURE(Folder, "neighbors agrees with brute force, in one batch or many") {
  const Cloud cloud = write_lattice(*this, "p.xyz", 260);
  const auto in_reach = [](const Row& pair) { return pair[2] <= 2; };
  const Rows own = only(all_pairs(cloud, cloud), in_reach);
  const Rows other = only(all_pairs(cloud, write_lattice(*this, "q.xyz", 37)), in_reach);
  const std::pair<std::string, Rows> cases[] = {
      {"", only(own, is_not_self)},
      {"--half", only(own, is_in_half)},
      {"--queries q.xyz", other},
      {"--queries q.xyz --half", only(other, is_in_half)}};
  for (const auto& [flags, expected] : cases) {
    const std::string count = "neighbors p.xyz -r 2 " + flags;
    INFO(count);
    CHECK_EQ(summary(count).number("pairs"), double(expected.size()));
    for (const char* batching : batchings) {
      CHECK_EQ(summary(count + batching + " -o out.npy").number("pairs"), double(expected.size()));
      Rows found = read_rows("out.npy");
      std::sort(found.begin(), found.end());
      CHECK(found == in_float(expected));
    }
  }
}

TEST_CASE_FIXTURE(Folder, "the sample cloud's pairs are those of brute force") {
  const Cloud cloud = io::load<double>(data_file("galaxy.xyz")).vertices;
  double pairs = 0;
  for (std::size_t i = 0; i < cloud.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) pairs += distance(cloud[i], cloud[j]) <= 0.3 ? 2 : 0;
  }
  CHECK_EQ(summary(R"(neighbors "$DATA/galaxy.xyz" -r 0.3 --double)").number("pairs"), pairs);
}

TEST_CASE_FIXTURE(Folder, "a list is whole even if a sample of its rows finds nothing") {
  // The sample takes every second point, and the others coincide.
  std::ostringstream text;
  for (int i = 1; i <= 255; ++i) text << 10 * i << " 0 0\n0 0 0\n";
  write("p.xyz", text.str());
  CHECK_EQ(summary("neighbors p.xyz -r 1 -o whole.npy").number("pairs"), 255 * 254);
  summary("neighbors p.xyz -r 1 -o parts.npy --batch-size 5000");
  CHECK(read("parts.npy") == read("whole.npy"));
}

TEST_CASE_FIXTURE(Folder, "short kNN rows are padded with -1 and inf") {
  write("p.xyz", "0 0 0\n3 0 0\n");
  write("q.xyz", "1 0 0\n");
  const Fields fields = summary("knn p.xyz -k 4 --queries q.xyz -o out.csv");
  CHECK_EQ(read("out.csv"), "query,id,distance\n0,0,1\n0,1,2\n0,-1,inf\n0,-1,inf\n");
  CHECK_EQ(fields["queries"], "1");
  CHECK_EQ(fields["k"], "4");
  CHECK_EQ(fields["mean_distance"], "1.5");

  for (const char* batching : batchings) {
    summary(std::string("knn p.xyz -k 2 --exclude-self -o out.csv") + batching);
    CHECK_EQ(read("out.csv"), "query,id,distance\n0,1,3\n0,-1,inf\n1,0,3\n1,-1,inf\n");
  }
  summary("knn p.xyz -k 0 -o out.csv");
  CHECK_EQ(read("out.csv"), "query,id,distance\n");
}

TEST_CASE_FIXTURE(Folder, "a printed distance finds its neighbour as a radius") {
  write("p.csv", "0,0\n1,1\n");
  summary("knn p.csv -k 1 --exclude-self -o out.csv");
  CHECK_EQ(read("out.csv"), "query,id,distance\n0,1,1.4142135\n1,0,1.4142135\n");
  CHECK_EQ(summary("neighbors p.csv -r 1.4142135")["pairs"], "2");
  CHECK_EQ(summary("neighbors p.csv -r 1.4142134")["pairs"], "0");
  CHECK_EQ(summary("neighbors p.csv -r inf")["pairs"], "2");
}

TEST_CASE_FIXTURE(Folder, "a mesh is searched by its vertices") {
  const Fields fields = summary(R"(knn "$DATA/knot.ply" -k 2)");
  CHECK_EQ(fields["indexed"], "mesh vertices");
  CHECK_EQ(fields["queries"], "5120");
}

TEST_CASE_FIXTURE(Folder, "queries must match the points in dimension") {
  write("flat.csv", "0,0\n1,1\n");
  write("solid.csv", "0,0,0\n1,1,1\n");
  check_refused("knn solid.csv -k 1 --queries flat.csv", "flat.csv: the queries are 2D");
  check_refused("neighbors flat.csv -r 1 --queries solid.csv", "solid.csv: the queries are 3D");
}

TEST_CASE_FIXTURE(Folder, "an absurd k or list is refused") {
  write_lattice(*this, "p.xyz", 200000);
  check_refused("knn p.xyz -k 2000000000", "k is too large");
  check_refused("neighbors p.xyz -r 100 -o out.npy", "the radius is too large");
  check_refused("neighbors p.xyz -r 250 --box 6,6,6 -o out.npy", "it spans many cells");
  CHECK_EQ(listing(), "p.xyz");
}

TEST_CASE_FIXTURE(Folder, "a query that is not finite finds nothing") {
  write("points.xyz", "0 0 0\n1 0 0\n");
  const std::string rows = "0 0 0\nnan 0 0\ninf 0 0\n1 0 0\n";
  write("queries.xyz", rows);
  write("queries.ply",
        "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\n"
        "property float y\nproperty float z\nend_header\n" +
            rows);
  for (const std::string file : {"queries.xyz", "queries.ply"}) {
    summary("knn points.xyz -k 1 -o near.csv --queries " + file);
    CHECK_EQ(read("near.csv"), "query,id,distance\n0,0,0\n1,-1,inf\n2,-1,inf\n3,1,0\n");
    summary("neighbors points.xyz -r 0.5 -o pairs.csv --queries " + file);
    CHECK_EQ(read("pairs.csv"), "i,j,distance\n0,0,0\n3,1,0\n");
    check_refused("knn -k 1 " + file, "is not finite");
  }
}

TEST_CASE_FIXTURE(Folder, "knn pads what lies past the greatest distance") {
  write("points.xyz", "0 0 0\n1 0 0\n3 0 0\n");
  summary("knn points.xyz -k 1 --exclude-self --max-distance 1 -o near.csv");
  CHECK_EQ(read("near.csv"), "query,id,distance\n0,1,1\n1,0,1\n2,-1,inf\n");
  check_refused("knn points.xyz -k 1 --max-distance -1", "--max-distance must be zero or more");
}

TEST_CASE_FIXTURE(Folder, "cluster labels groups, and noise") {
  write("points.csv", "9,0\n0,0\n1,0\n2,0\n20,0\n21,0\n");
  const Fields friends = summary("cluster points.csv --eps 1 -o labels.csv");
  CHECK_EQ(friends["clusters"], "3");
  CHECK_EQ(friends["noise"], "0");
  CHECK_EQ(read("labels.csv"), "id,label\n0,0\n1,1\n2,1\n3,1\n4,2\n5,2\n");

  const Fields dense = summary("cluster points.csv --eps 1 --min-points 3 --double -o labels.csv");
  CHECK_EQ(dense["clusters"], "1");
  CHECK_EQ(dense["noise"], "3");
  CHECK_EQ(dense["largest"], "3");
  CHECK_EQ(read("labels.csv"), "id,label\n0,-1\n1,0\n2,0\n3,0\n4,-1\n5,-1\n");

  check_refused("cluster points.csv --eps nan", "--eps must be zero or more");
  check_refused("cluster points.csv --eps 1 --min-points 0", "--min-points must be from 1");
}

}  // namespace mortree::cli::test
