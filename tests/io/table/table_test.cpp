#include <cmath>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

void check_all_read(const std::vector<std::string>& files,
                    const Points& expected = {{1.5, -2, 3}, {4, 5.25, 6}}, int dimensions = 3) {
  for (const std::string& text : files) {
    CAPTURE(text);
    Model<double> model;
    CHECK_NOTHROW(model = load_bytes("a.csv", text));
    CHECK(model.vertices == expected);
    CHECK(model.dimensions == dimensions);
  }
}

TEST_CASE("a table may have any delimiter, line ending, padding or quoting") {
  check_all_read({
      "1.5,-2,3\n4,5.25,6\n",
      "1.5 -2 3\n4 5.25 6",
      "  1.5   -2\t3 \n\t4 5.25   6\n",
      "1.5\t-2\t3\r\n4\t5.25\t6\r\n",
      "1.5\t\t-2\t\t3\n4\t\t5.25\t\t6\n",
      "1.5;-2;3\r4;5.25;6\r",
      "1.5|-2|3\n4|5.25|6\n",
      "\xEF\xBB\xBF+1.5, -2, 3e0\n4., 5.25, .6E1\n",
      "\n\n1.5,-2,3,\n,,,\n \n4,5.25,6,\n\n",
      "\"x\",\"y\",\"z\"\n\"1.5\",\"-2\",\"3\"\n\"4\", \"5.25\" ,\"6\"\n",
  });
}

TEST_CASE("titles, units and comments are passed over") {
  check_all_read({
      "Survey of 2024\n1.5 -2 3\n4 5.25 6\n",
      "Scan 3, north wall\n\nx,y,z\n1.5,-2,3\n4,5.25,6\n",
      "Export,,\nRun,7,\nx,y,z\nm,m,m\n1.5,-2,3\n4,5.25,6\n",
      "sep=;\nx;y;z\n1.5;-2;3\n4;5.25;6\n",
      "# 7 8 9\n1.5 -2 3 # first\n% note\n// note\n4 5.25 6\n",
      "1.5,-2,3 # first, or so\n4,5.25,6\n",
      "2\n1.5 -2 3\n4 5.25 6\n",
  });
}

TEST_CASE("the lines above the data may outnumber its rows") {
  std::string settings;
  for (int line = 0; line < 300; ++line) settings += "Setting: on\n";
  check_all_read({settings + "1.5 -2 3\n4 5.25 6\n", settings + "z,y,x\n3,-2,1.5\n6,5.25,4\n",
                  "Run 7\nGain 2\nDay 5\n1.5 -2 3\n4 5.25 6\n",
                  "Run,7\nGain,2\nDay,5\nx,y,z\n1.5,-2,3\n4,5.25,6\n"});
}

TEST_CASE("words between spaces never put a name over the wrong column") {
  const std::string wide = "\n1.5 -2 3 255 0 9\n4 5.25 6 0 255 9\n";
  check_all_read({"x (m) y (m) z (m) r g b" + wide, "# x (m) y (m) z (m)" + wide,
                  "z [m] y [m] x [m]\n3 -2 1.5\n6 5.25 4\n",
                  "x y z of the wall\n1.5 -2 3\n4 5.25 6\n",
                  "x and y positions\nx y z\n1.5 -2 3\n4 5.25 6\n",
                  "id x y z label\n7 1.5 -2 3\n9 4 5.25 6 door\n"});
  check_all_refused("a.txt",
                    {{"x and y positions\n1,2,3\n", "line 1: the line has 4 words over 3 columns"},
                     {"X Y positions in mm\n1 2 3\n", "start a title with #"},
                     {"Point ID X Y Z Intensity\n7 1 2 3 9\n", "write each name as one word"}});
  const std::string ray = "\n7 0 0 1 0 0 -1 9\n";
  check_all_refused("a.txt",
                    {{"Ray ID ox oy oz dx dy dz weight" + ray, "9 words over 8 columns"},
                     {"dx dy dz ox oy oz" + ray, "the row has 8 cells, but the header has 6"}},
                    Loader::table);
}

/// `clean` with commas, as the bits of `habits` would have saved it.
std::filesystem::path as_people_save(std::string clean, char delimiter, unsigned habits) {
  const auto has = [&](int habit) { return (habits >> habit & 1) != 0; };
  if (has(0)) clean = replaced(clean, "\n", ",a\n");
  if (has(1)) clean.erase(0, clean.find('\n') + 1);
  if (has(2)) clean = "Scan 3 of the wall\n" + clean;
  if (has(3)) clean = "\n" + replaced(clean, "\n", "\n,,\n\n");
  if (has(4)) clean = "\xEF\xBB\xBF" + replaced(clean, "\n", "\r\n");
  return write_file(has(4) ? "A.TXT" : "a.csv", replaced(clean, ",", {delimiter}));
}

TEST_CASE("points and rays read the same under any mix of people's habits") {
  const std::vector<double> rays{0.5, 0, 1, 0, 0, -1, 2, 3, 4, 0.25, 1, 0};
  for (const char delimiter : {',', ';', '\t', ' '}) {
    for (unsigned habits = 0; habits < 32; ++habits) {
      INFO("'", delimiter, "', habits ", habits);
      for (const char* points :
           {"x,y,z\n1.5,-2,3\n4,5.25,6\n", "x,y,z,w\n1.5,-2,3,9\n4,5.25,6,8\n"}) {
        CHECK(load<double>(as_people_save(points, delimiter, habits)).vertices ==
              Points{{1.5, -2, 3}, {4, 5.25, 6}});
      }
      const auto table = load_table<double>(
          as_people_save("ox,oy,oz,dx,dy,dz\n0.5,0,1,0,0,-1\n2,3,4,0.25,1,0\n", delimiter, habits));
      CHECK(table.values == rays);
      CHECK(table.names ==
            ((habits & 2) != 0 ? Names{} : Names{"ox", "oy", "oz", "dx", "dy", "dz"}));
    }
  }
}

TEST_CASE("names of a million letters are compared in one pass") {
  const std::string stem(1'000'000, 'x');
  check_all_read({stem + "x," + stem + "y," + stem + "z,w\n1.5,-2,3,9\n4,5.25,6,9\n"});
}

TEST_CASE("columns are found by name, or else by position") {
  check_all_read({
      "Z,mass,X,y\n3,9,1.5,-2\n6,9,4,5.25\n",
      "t,x (m),y (m),z (m)\n9,1.5,-2,3\n9,4,5.25,6\n",
      "x_error,x,y,z\n9,1.5,-2,3\n9,4,5.25,6\n",
      "# id x y z\n7 1.5 -2 3\n9 4 5.25 6\n",
      "# z y x\n3,-2,1.5\n6,5.25,4\n",
      "//Z,Y,X\n3,-2,1.5\n6,5.25,4\n",
      "east,north,up\n1.5,-2,3\n4,5.25,6\n",
      "id,px,py,pz,mass\n7,1.5,-2,3,9\n9,4,5.25,6,9\n",
      "1.5 -2 3 255 0 nan\n4 5.25 6 0 255 0\n",
  });
}

TEST_CASE("an index column and text columns are left out") {
  check_all_read({
      ",x,y,z\n0,1.5,-2,3\n1,4,5.25,6\n",
      ",0,1,2\n0,1.5,-2,3\n1,4,5.25,6\n",
      "Unnamed: 0,a,b,c\n0,1.5,-2,3\n1,4,5.25,6\n",
      "\"x\" \"y\" \"z\"\n\"1\" 1.5 -2 3\n\"2\" 4 5.25 6\n",
      "a,b,c,d,1.5,-2,3\ne,f,g,h,4,5.25,6\n",
      "gate,1.5,-2,3\nwell #2,4,5.25,6\n",
      "2024-01-02,1.5,-2,3\n2024-01-03,4,5.25,6\n",
      "1.5 -2 3 front door\n4 5.25 6\n",
      "x,note,y,z\n1.5,\"a, \"\"b\"\"\n7,8,9\",-2,3\n4,5\" pipe,5.25,6\n",
  });
}

TEST_CASE("a label may start with the mark of a comment") {
  check_all_read({
      "name,x,y,z\nA,1.5,-2,3\n#2,4,5.25,6\n",
      "#origin,0,0,0\ncolour,x,y,z\n#ff0000,1.5,-2,3\n# old,7,8,9\n#00ff00,4,5.25,6\n",
      "%a;1,5;-2;3\nb;4;5,25;6\n",
      "#1\t1.5\t-2\t3\n#2\t4\t5.25\t6\n",
      "x,y,z\n1.5,-2,3\n#7,8,9\n4,5.25,6\n",
      "id,x,y,z\n1,1.5,-2,3\n#2,7,8,9\n3,4,5.25,6\n",
  });
  CHECK(load_table<double>(write_file("a.csv", "name,a,b\nA,1,2\n#2,3,4\n")).rows == 2);
  check_all_refused("a.txt",
                    {{"A 1 2 3\n#2 4 5 6\n", "line 2: '#2 4 5 6' may be a row or a comment"}});
}

TEST_CASE("a .pts file may hold several scans, whose rows start with x, y and z") {
  const Points expected{{1, 0.25, 8.5}, {2, 0.5, 8.5}};
  const std::string first = "1 0.25 8.5 -12 110 120 130\n";
  const std::string second = "2 0.5 8.5 40 110 120 130\n";
  const std::string files[] = {"2\n" + first + second, "1\n" + first + "1\n" + second,
                               first + second};
  for (const std::string& text : files) {
    CHECK(load_bytes("a.pts", text).vertices == expected);
  }
  check_all_refused("a.pts", {{"1\n" + first + "2\n" + second, "after 2 of the 3 rows"}});
}

TEST_CASE("decimal commas are read where they can be nothing else") {
  check_all_read({
      "x;y;z\n1,5;-2;3\n4;5,25;6\n",
      "1,500;-2,000;3,000\n4,000;5,250;6,000\n",
      "1,5\t-2\t3\n4\t5,25\t6\n",
      "1,5 -2,0 3,0\n4,0 5,25 6,0\n",
      "\"1,5\",-2,3\n4,\"5,25\",6\n",
  });
}

TEST_CASE("chemistry's XYZ layout is read") {
  check_all_read({
      "2\nwater, in part\nO 1.5 -2 3\nH 4 5.25 6\n",
      "2\n\nO 1.5 -2 3 0.1 0.2 0.3\nH 4 5.25 6 0.1 0.2 0.3\n",
      " 2\n-76.4 0.1 7\n8 1.5 -2 3\n1 4 5.25 6\n",
      "2\nenergy -76.4 0.1 7\nO 1.5 -2 3\nH 4 5.25 6\n",
      "2\nLattice=\"9 0 0 0 9 0 0 0 9\" Properties=species:S:1:pos:R:3\nO 1.5 -2 3\nH 4 5.25 6\n",
  });
  check_all_refused("a.xyz", {{"3\nwater\nO 0 0 0\nH 1 0 0\n",
                               "line 4: the file is cut off after 2 of the 3 rows"},
                              {"1\n\nO 0 0 0\nH 1 0 0\n", "line 4: more rows than the 1 "}});
  check_all_refused(
      "a.xyz",
      {{"1\n\nO 0 0 0\n1\n\nO 1 0 0\n", "save one frame to a file"},
       {"1\nProperties=species:S:1:velo:R:3:pos:R:3\nO 0 0 0 1 2 3\n", "line 2: Properties"}},
      Loader::table);
}

TEST_CASE("two columns are points in a plane") {
  check_all_read({"1.5,2\n3,4\n", "y,x,mass\n2,1.5,9\n4,3,9\n", "1,5;2\n3;4\n", "1.5 2 a\n3 4 b\n"},
                 {{1.5, 2, 0}, {3, 4, 0}}, 2);
}

TEST_CASE("a damaged row is an error naming its place, even if it comes first") {
  check_all_refused("a.csv", {{"1,2,3\n4,abc,6\n", "line 2, column 2: 'abc' is not a number"},
                              {"1,abc,3\n", "line 1, column 2: 'abc'"},
                              {"abc,2,3\n4,5,6\n7,8,9\n", "line 1, column 1: 'abc'"},
                              {"x y z\n1 abc def\n4 5 6\n", "line 2, column 2: 'abc'"},
                              {"NA,NA,NA\n4,5,6\n", "line 1, column 1: 'NA'"},
                              {"1,2,3\n#N/A,5,6\n", "line 2, column 1: '#N/A'"},
                              {"1,2,3m\n4,5,6m\n", "line 1, column 3: '3m'"},
                              {"1,2\n4,5,6\n", "line 1, column 3: a number is missing"},
                              {"1,2,3\r\n\r\n4,5", "line 3, column 3: a number is missing"},
                              {"east,north,up\n1,2,\n", "line 2, column 3: a number is missing"},
                              {"x,y,z\n1,2\n", "line 2, column 3: a number is missing"},
                              {"1\t\t3\n4\t5\t6\n", "line 1, column 2: a number is missing"},
                              {"1 2 3\n4,5,6\n7,8,9\n", "line 1, column 1: '1 2 3'"},
                              {"1 2 3 9\n4 6 9\n7 8 9 9\n", "line 2: the row has 3 cells"},
                              {"1 2 3\n4 5 6\n1 000 8 9\n", "line 3: the row has 4 cells"},
                              {"x,y,z\n1,5,2,5,3,5\n", "line 2: the row has 6 cells"},
                              {"1,2,3\n4,inf,6\n", "line 2, column 2: coordinate 'inf'"},
                              {"a,1,2,3\nTotal,1,2,3\n", "line 2: 'Total'"},
                              {"1\n2\n3\n", "a point needs 2 or 3 numbers"},
                              {"x,y,z\n", "no rows of numbers"}});
}

TEST_CASE("a damaged row is found far below the first ones") {
  std::string text;
  for (int row = 0; row < 5000; ++row) text += "1.5,2,3\n";
  CHECK(load_bytes("a.csv", text).vertices == Points(5000, {1.5, 2, 3}));
  check_all_refused("a.csv", {{text + "1,5,2,3\n", "line 5001: the row has 4 cells"}});
}

TEST_CASE("an ambiguous table is refused with the fix") {
  check_all_refused(
      "a.csv", {{"1,234\t2\t3\n", "line 1: the comma in '1,234' may mark decimals or thousands"},
                {"1.234;2,5;3\n", "use one decimal mark"},
                {"1.234,5;2;3\n", "line 1, column 1: '1.234,5' is not a number; write"},
                {"0 .5 2 3\n1 4 5 6\n2 7 8 9\n", "line 1: column 1 may be x or an id"},
                {"17 2 .5 .2 .3\n4 1 .4 .5 .6\n", "line 1: column 1 may be x or an id"},
                {"0,1,2\n1.5,2.5,3.5\n", "line 1: the row 0, 1, ... may be data"},
                {"time,a,b,c\n9,1,2,3\n", "name the coordinates x, y and z"},
                {"x,y,Elevation\n1,2,3\n", "'Elevation' may be the third coordinate"},
                {"z,a,b\n1,2,3\n", "'z' is out of its place"},
                {"x,y,z,X\n1,2,3,4\n", "'x' and 'X' name the same axis"}});
}

TEST_CASE("load_table keeps the numeric columns with their names, infinity and NaN") {
  const auto table = load_table<double>(
      write_file("a.csv", "Rays\n,ox,kind,tmax\n0,1.5,shadow,inf\n1,NaN,eye,-Infinity\n"));
  CHECK(table.names == std::vector<std::string>{"ox", "tmax"});
  CHECK(table.rows == 2);
  CHECK(table.columns == 2);
  REQUIRE(table.values.size() == 4);
  CHECK(table.values[0] == 1.5);
  CHECK(table.values[1] == HUGE_VAL);
  CHECK(std::isnan(table.values[2]));
  CHECK(table.values[3] == -HUGE_VAL);
}

TEST_CASE("load_table reads a table with no header, even of one column") {
  const auto table = load_table(write_file("a.txt", "2\n7\n9\n"));
  CHECK(table.names.empty());
  CHECK(table.columns == 1);
  CHECK(table.values == std::vector<float>{2, 7, 9});
}

TEST_CASE("load_table drops no damaged value") {
  check_all_refused("a.csv",
                    {{"0,0,1,0,0,-1\n0,0,1,0,0\n", "line 2, column 6: a number is missing"},
                     {"0,0,1,0,abc,-1,0,9\n", "line 1, column 5: 'abc'"},
                     {"a,b\n1,1e39\n", "line 2, column 2: '1e39' is too large for float"}},
                    Loader::table);
}

}  // namespace
}  // namespace mortree::io::test
