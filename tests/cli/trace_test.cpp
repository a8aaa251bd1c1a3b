#include <cmath>

#include <mortree/io.hpp>

#include "support.hpp"

namespace mortree::cli::test {

TEST_CASE_FIXTURE(Folder, "the sample rays hit the knot where they say") {
  const auto mesh = io::load<double>(data_file("knot.ply"));
  const auto rays = io::load_table<double>(data_file("rays.csv"));
  for (const std::string precision : {"", " --double"}) {
    const Fields fields =
        summary(R"(trace "$DATA/knot.ply" "$DATA/rays.csv" -o h.csv)" + precision);
    CHECK_EQ(fields["rays"], "200");
    CHECK_EQ(fields["hits"], "180");
    const Rows hits = read_rows("h.csv");
    REQUIRE_EQ(hits.size(), 200);
    for (std::size_t i = 0; i < hits.size(); ++i) {
      if (i % 10 == 9) {
        CHECK(hits[i] == Row{double(i), -1, HUGE_VAL, 0, 0});
        continue;
      }
      const double* const ray = &rays.values[6 * i];
      const Vec3d on_ray =
          Vec3d{ray[0], ray[1], ray[2]} + Vec3d{ray[3], ray[4], ray[5]} * hits[i][2];
      const Vec3i corners = mesh.triangles.at(static_cast<std::size_t>(hits[i][1]));
      const auto corner = [&](int c) {
        return mesh.vertices[static_cast<std::size_t>(corners[c])];
      };
      const double u = hits[i][3];
      const double v = hits[i][4];
      const Vec3d gap = corner(0) * (1 - u - v) + corner(1) * u + corner(2) * v - on_ray;
      CHECK_LT(dot(gap, gap), 1e-9);
    }
  }
}

TEST_CASE_FIXTURE(Folder, "ray columns are found by name, or else by position") {
  write("t.obj", triangle_obj);
  const std::string hit = "ray,triangle,t,u,v\n0,0,0.5,0.25,0.5\n";
  const std::string miss = "ray,triangle,t,u,v\n0,-1,inf,0,0\n";
  const std::pair<std::string, std::string> cases[] = {
      {"0.25,0.5,1,0,0,-2\n", hit},
      {"0.25 0.5 1 0 0 -2 0.5 inf\n", hit},
      {"0.25,0.5,1,0,0,-2,0,0.4\n", miss},
      {"0.25,0.5,nan,0,0,-2\n", miss},
      {"DZ,dy,Dx,weight,label,oz (m),oy,ox\n-2,0,0,7,left,1,0.5,0.25\n", hit},
      {"# dx dy dz ox oy oz\n0 0 -2 0.25 0.5 1\n", hit},
      {"T_max,ox,oy,oz,dx,dy,dz\n0.4,0.25,0.5,1,0,0,-2\n", miss},
      {"ox,oy,oz,dx,dy,dz,tmin\n0.25,0.5,1,0,0,-2,0.6\n", miss}};
  for (const auto& test : cases) {
    INFO(test.first);
    write("rays.csv", test.first);
    summary("trace t.obj rays.csv -o hits.csv");
    CHECK_EQ(read("hits.csv"), test.second);
  }
}

TEST_CASE_FIXTURE(Folder, "a table that is not of rays is refused") {
  write("t.obj", triangle_obj);
  write("rays.csv", "ox,oy,oz,dx,a,b\n0,0,1,0,0,-1\n");
  check_refused("trace t.obj rays.csv", "rays.csv: no column of numbers is named dy, dz;");
  write("rays.csv", "ox,oy,oz,dx,dy,dz,OX\n0,0,1,0,0,-1,0\n");
  check_refused("trace t.obj rays.csv", "rays.csv: two columns are named ox");
  write("rays.csv", "0,0,1,0,0,-1,5\n");
  check_refused("trace t.obj rays.csv", "rays.csv: a table without a header needs 6 or 8 columns");
}

TEST_CASE_FIXTURE(Folder, "a point cloud cannot be traced") {
  check_refused(R"(trace "$DATA/galaxy.xyz" "$DATA/rays.csv")",
                "galaxy.xyz: has points but no triangles");
}

}  // namespace mortree::cli::test
