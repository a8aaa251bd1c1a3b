#include <cmath>

#include "support.hpp"

namespace mortree::cli::test {

TEST_CASE_FIXTURE(Folder, "--columns chooses the coordinates of points, queries and rays") {
  write("fid.csv", "FID,Easting,Northing\n1,0,0\n2,3,4\n");
  write("q.csv", "x,y\n0,1\n");
  check_refused("info fid.csv", "--columns");
  for (const std::string columns : {"Easting,Northing", "2,3", "'easting, 3'"}) {
    const std::string search = "knn fid.csv -k 1 --columns " + columns;
    CHECK_EQ(summary(search + " --exclude-self").number("mean_distance"), 5);
    CHECK_EQ(summary(search + " --queries fid.csv").number("mean_distance"), 0);
    CHECK_EQ(summary(search + " --queries q.csv --query-columns x,y").number("mean_distance"), 1);
    check_refused(search + " --queries q.csv", "--query-columns");
  }

  write("t.obj", triangle_obj);
  write("table.csv", "w,u,v,h,a,b,c\n9,0.25,0.25,2,0,0,-1\n");
  CHECK_EQ(summary("closest t.obj table.csv --columns u,v,h").number("mean_distance"), 2);
  CHECK_EQ(summary("knn t.obj -k 1 --queries table.csv --columns a,b,c")["mean_distance"], "1.0");
  CHECK_EQ(summary("trace t.obj table.csv --columns u,v,h,a,b,c")["hits"], "1");
  check_refused("trace t.obj table.csv --columns u,v,h", "6 or 8");
  check_refused("info t.obj --columns 1,2", "t.obj: is not a table");
  check_fails("mortree info fid.csv --columns 1,,2", 2, "between commas");
}

TEST_CASE_FIXTURE(Folder, "--atom-style names the columns of LAMMPS data") {
  write("a.data", "t\n2 atoms\nAtoms\n\n1 1 1.5 2.5 3.5 1.0 1.0\n2 1 4.5 5.5 6.5 1.0 1.0\n");
  check_refused("info a.data", "--atom-style");
  CHECK_EQ(summary("info a.data --atom-style hybrid")["max"], "[4.5,5.5,6.5]");
}

TEST_CASE_FIXTURE(Folder, "a 2D run of LAMMPS has no neighbours through z, unless --pbc says so") {
  write("flat.dump",
        "ITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n0 10\n0 10\n-0.5 0.5\n"
        "ITEM: ATOMS id type x y z\n1 1 1 1 0\n2 1 2.1 1 0\n");
  CHECK_EQ(summary("neighbors flat.dump -r 2.5")["pairs"], "2");
  CHECK_EQ(summary("neighbors flat.dump -r 2.5 --pbc xyz")["pairs"], "18");
  summary("build flat.dump --pbc xyz -o deep.mtree");
  CHECK_EQ(summary("neighbors deep.mtree -r 2.5")["pairs"], "18");
}

TEST_CASE_FIXTURE(Folder, "points that are skipped leave the others their ids, also in a .mtree") {
  write("p.xyz", "nan 0 0\n0 0 0\nnan nan nan\n1 0 0\n3 0 0\n0 inf 0\n");
  check_refused("info p.xyz", "--skip-non-finite");
  CHECK_EQ(summary("build p.xyz --skip-non-finite -o p.mtree")["skipped"], "3");
  const Rows nearest{{0, -1, HUGE_VAL}, {1, 3, 1}, {2, -1, HUGE_VAL},
                     {3, 1, 1},         {4, 3, 2}, {5, -1, HUGE_VAL}};
  for (const std::string file : {"p.xyz --skip-non-finite", "p.mtree"}) {
    for (const char* more : {"", " --batch-size 1", " --queries p.xyz", " --queries p.mtree"}) {
      summary("knn " + file + " -k 1 --exclude-self -o out.csv" + more);
      CHECK(read_rows("out.csv") == nearest);
    }
    summary("neighbors " + file + " -r 1 -o out.csv");
    CHECK_EQ(read("out.csv"), "i,j,distance\n1,3,1\n3,1,1\n");
    CHECK_EQ(summary("cluster " + file + " --eps 1 -o out.csv")["noise"], "0");
    CHECK_EQ(read("out.csv"), "id,label\n0,-1\n1,0\n2,-1\n3,0\n4,1\n5,-1\n");
    check_refused("neighbors " + file + " -r 1 --half --queries p.xyz", "points were skipped");
  }
  write("none.xyz", "nan 0 0\n");
  summary("knn none.xyz --skip-non-finite -k 1 -o out.csv");
  CHECK_EQ(read("out.csv"), "query,id,distance\n0,-1,inf\n");
}

}  // namespace mortree::cli::test
