#include <random>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

using Flags = Vec<bool, 3>;
constexpr Flags all_periodic{true, true, true};

Points two_atoms() { return {{1.5, 2, 3}, {4, 5.25, 6}}; }
Points upright() { return {{10, 0, 0}, {0, 20, 0}, {0, 0, 30}}; }
Points tilted() { return {{10, 0, 0}, {1, 20, 0}, {-2, 3, 30}}; }

void check_cell(const Model<double>& model, const Points& vectors, Flags periodic = all_periodic) {
  CHECK(model.cell.has_value());
  const Cell3d cell = model.cell.value_or(Cell3d{});
  CHECK(Points(std::begin(cell.vectors), std::end(cell.vectors)) == vectors);
  CHECK(cell.periodic == periodic);
}

constexpr const char* bounds = "-1 9 xlo xhi\n0 20 ylo yhi\n0 3e1 zlo zhi\n";

std::string data_file(const std::string& atoms, const std::string& box = bounds) {
  return "3 atoms in the title\n\n2 atoms # counted\n2 atom types\n" + box +
         "\nMasses\n\n1 12\n2 1\n\nAtom Type Labels\n\n1 C\n2 H\n\n" + atoms +
         "\nVelocities\n\n1 0 0 0\n2 0 0 0\n";
}

/// Two atoms, out of order and with a gap in their ids.
std::string atoms_section(const std::string& hint, const std::string& before,
                          const std::string& after = "") {
  return "Atoms " + hint + "\n\n70 " + before + " 4 5.25 6 " + after + " # last\n3 " + before +
         " 1.5 2 3 " + after + "\n";
}

std::string dump_frame(const std::string& atoms = "id type x y z\n9 1 4 5.25 6\n2 1 1.5 2 3\n",
                       const std::string& box = "pp pp pp\n-1 9\n0 20\n0 30\n") {
  return "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS " + box + "ITEM: ATOMS " +
         atoms;
}

std::string xyz_frame(const std::string& comment,
                      const std::string& atoms = "O 1.5 2 3\nH 4 5.25 6\n") {
  return "2\n" + comment + "\n" + atoms;
}

TEST_CASE("LAMMPS data is read in each atom style, with and without image flags") {
  struct Style {
    std::string hint, before, after{};
  };
  const std::vector<Style> styles = {{"# atomic", "1"},
                                     {"#full", "7 1 -0.8"},
                                     {"# charge/kk", "1 0.4"},
                                     {"# sphere", "1 1.0 2.5"},
                                     {"# molecular", "7 C"},
                                     {"# electron", "1 1 0 0"},
                                     {"# dipole", "1 0", "0 0 1"},
                                     {"# hybrid", "1", "7 0.5"},
                                     {"# spin", "1", "0 0 1 2.2"},
                                     {"# rheo", "1 0 1.0"},
                                     {"# rheo/thermal", "1 0 1.0 0.5"},
                                     {"", "1"},
                                     {"", "7 2"},
                                     {"", "1 -0.8"},
                                     {"", "7 H -0.8"},
                                     {"# id type d rho", "1 0.5 2"}};
  for (const auto& [hint, before, after] : styles) {
    for (const char* flags : {"", " -1 0 2"}) {
      const std::string text = data_file(atoms_section(hint, before, after + flags));
      INFO(text);
      const Model<double> model = load_bytes("a.data", text);
      CHECK(model.vertices == two_atoms());
      check_cell(model, upright());
    }
  }
}

TEST_CASE("LAMMPS data has restricted and general triclinic boxes, or a part of one") {
  const auto with_box = [](const std::string& box) {
    return load_bytes("a.lmp", data_file(atoms_section("", "1"), box));
  };
  check_cell(with_box(std::string("1 -2 3 xy xz yz\n") + bounds), tilted());
  check_cell(with_box("0 1 2 avec\n3 0 4 bvec\n5 6D0 0 cvec\n7 8 9 abc origin\n"),
             {{0, 1, 2}, {3, 0, 4}, {5, 6, 0}});
  check_cell(with_box("0 1 xlo xhi\n0 2 ylo yhi\n"), {{1, 0, 0}, {0, 2, 0}, {}},
             {true, true, false});
  CHECK_FALSE(with_box("").cell);
  CHECK(load_bytes("a.data", std::string("empty\n0 atoms\n") + bounds).vertices.empty());
  CHECK(load_bytes("a.data", data_file("Atoms\n\n0 1 1.5 2 3\n0 1 4 5.25 6\n")).vertices ==
        two_atoms());
}

TEST_CASE("damaged or ambiguous LAMMPS data is refused") {
  const std::string good = data_file(atoms_section("", "1"));
  const std::string hybrid = "Atoms\n\n1 1 1.5 2 3 -0.5\n2 1 4 5.25 6 0.5\n";
  check_all_refused(
      "a.data",
      {{replaced(good, "70 ", "3 "), "line 22: atom id 3 is also on line 21"},
       {replaced(good, "70 ", "7.5 "), "'7.5' is not an atom id"},
       {replaced(good, "2 atoms", "4000000000000 atoms"), "but the section has 2"},
       {replaced(good, "2 atoms", "1 atoms"), "declares 1 atoms, but the section has 2"},
       {replaced(good, "2 atoms", "-2 atoms"), "line 3: expected a count"},
       {replaced(good, "5.25", "nan"), "is not finite"},
       {replaced(good, "1.5 2 3", "1.5 2"), "line 22: the atom has 4 columns"},
       {replaced(good, "-1 9", "9 -1"), "line 5: the box ends at -1"},
       {replaced(good, "-1 9", "9"), "expected 2 numbers before 'xlo xhi'"},
       {replaced(good, "-1 9", "0 inf"), "cannot read the box"},
       {replaced(good, "-1 9", "0 1e39"), "too large for float"},
       {replaced(good, "zhi\n", "zhi\n1 2 3\u00A0xy xz yz\n"), "line 8: cannot read the box"},
       {good + good, "a second Atoms section"},
       {data_file(""), "no Atoms section"},
       {data_file(atoms_section("# full", "1")), "atom style full has 7 columns, or 10"},
       {data_file(atoms_section("", "1 1 0 0")), "8 columns may be of several atom styles"},
       {data_file(atoms_section("", "")), "an atom needs an id, a type"},
       {data_file(hybrid), "name the style"},
       {replaced(data_file(atoms_section("", "1", "7")), "2 atom types", "1 bonds"), "name the"},
       {"units lj\natom_style atomic\n", "not a LAMMPS data file"}});
}

TEST_CASE("an atom style that the columns leave open is refused, until the option names it") {
  struct Style {
    std::string name, hint, before, after{};
  };
  const std::vector<Style> styles = {{"hybrid sphere", "", "1", "1.0 1.0"},
                                     {"hybrid", "", "1", "3 0 0 0"},
                                     {"rheo/thermal", "", "1 0 1.0 0.5"},
                                     {"sphere", "# newer/style", "1 0.5 2"},
                                     {"charge", "# full", "1 0.5"}};
  for (const auto& [name, hint, before, after] : styles) {
    const auto path = write_file("a.data", data_file(atoms_section(hint, before, after)));
    check_refused(path, "the option atom_style (--atom-style)");
    LoadOptions options;
    options.atom_style = name;
    CHECK(load<double>(path, options).vertices == two_atoms());
    options.atom_style = "ful";
    CHECK_THROWS_WITH(load(path, options), doctest::Contains("'ful', which is no atom style"));
  }
  check_all_refused("a.data",
                    {{data_file("Atoms\n\n1 1 0 1.0 0.5 1 2 3\n2 1 0 1.0 0.5 4 5 6\n"), "several"},
                     {data_file("Atoms\n\n1 1 1 2 3 1.0 1.0\n2 1 4 5 6 1.0 1.0\n"), "several"}});
}

TEST_CASE("a 2D run of LAMMPS is open along z, and a layer in a 3D box is not") {
  const auto periodic_axes = [](const std::string& name, const std::string& text) {
    return load_bytes(name, text).cell.value_or(Cell3d{}).periodic;
  };
  const auto of_dump = [&](const std::string& z_bounds, const std::string& atoms) {
    return periodic_axes("a.dump", dump_frame(atoms, "pp pp pp\n0 9\n0 9\n" + z_bounds + "\n"));
  };
  const Flags plane{true, true, false};
  CHECK(of_dump("-0.5 0.5", "x y z\n1 1 0\n2 1 -0\n") == plane);
  CHECK(of_dump("-0.1 0.2", "xs ys zs\n0 0 0.333333\n0.5 0 0.333333\n") == plane);
  CHECK(of_dump("0 1", "x y z\n1 1 0\n2 1 0\n") == all_periodic);
  CHECK(of_dump("-0.5 0.5", "x y z\n1 1 0\n2 1 1e-9\n") == all_periodic);
  const std::string atoms = "Atoms # atomic\n\n1 1 1 1 0\n2 1 2 1 0.0\n";
  CHECK(periodic_axes("a.data", data_file(atoms, replaced(bounds, "0 3e1", "-.1 .1"))) == plane);
  CHECK(periodic_axes("a.data", data_file(atoms,
                                          "1 0 0 avec\n1 2 0 bvec\n0 0 1 cvec\n"
                                          "0 0 -0.5 abc origin\n")) == plane);
  CHECK(periodic_axes("a.data", data_file(atoms)) == all_periodic);
}

TEST_CASE("a trajectory that is cut at any byte gives its whole frames, and refuses the cut one") {
  for (const std::string name : {"a.dump", "a.xyz"}) {
    const std::string frame = name == "a.dump" ? dump_frame() : xyz_frame("Lattice=\"10 20 30\"");
    // All that is left of XYZ without its last line break is a whole frame.
    const std::size_t most = frame.size() - (name == "a.dump" ? 1 : 2);
    for (std::size_t size = 1; size <= most; ++size) {
      const auto path = write_file(name, frame + frame + frame.substr(0, size));
      INFO(frame.substr(0, size));
      CHECK(load<double>(path, {1}).vertices == two_atoms());
      CHECK_THROWS_WITH(load(path, {2}), doctest::Contains(": line "));
      if (size + 1 == frame.size()) continue;
      CHECK(load<double>(path).frames == 2);
      CHECK(load<double>(path, {-1}).vertices == two_atoms());
    }
  }
}

TEST_CASE("a dump's columns may be in any order, and its atoms are sorted by id") {
  for (const char* atoms :
       {"z element id y x\n6 H 9 5.25 4\n3 O 2 2 1.5\n", "xu yu zu\n1.5 2 3\n4 5.25 6\n",
        "xs xu x ys y zs zu\n0 99 1.5 0 2 0 3\n0 99 4 0 5.25 0 6\n"}) {
    const Model<double> model =
        load_bytes("a.dump", "ITEM: UNITS\nreal\nITEM: TIME\n0.5\n" + dump_frame(atoms));
    CHECK(model.vertices == two_atoms());
    check_cell(model, upright());
  }
  const Model<double> flat = load_bytes("a.dump", dump_frame("xs ys\n0.5 0.25\n0 0\n"));
  CHECK(flat.dimensions == 2);
  CHECK(flat.vertices == Points{{4, 5, 0}, {-1, 0, 0}});
  check_cell(flat, upright(), {true, true, false});
}

TEST_CASE("a dump's boundaries say which axes are periodic") {
  const auto with_flags = [](const std::string& flags) {
    return load_bytes("a.dump", replaced(dump_frame(), "pp pp pp", flags));
  };
  check_cell(with_flags("ff pp ss"), upright(), {false, true, false});
  check_cell(with_flags("pp fm sf"), upright(), {true, false, false});
  check_cell(with_flags(""), upright());
}

TEST_CASE("a triclinic dump gives back the box whose corners made its bounds") {
  std::mt19937 random(1);
  const auto whole = [&] { return static_cast<double>(random() % 9) - 4; };
  for (int round = 0; round < 50; ++round) {
    const Vec3d origin{whole(), whole(), whole()};
    const Points edges{{10, 0, 0}, {whole(), 20, 0}, {whole(), whole(), 30}};
    const auto at = [&](double a, double b, double c) {
      return origin + edges[0] * a + edges[1] * b + edges[2] * c;
    };
    const Vec3d tilts{edges[1].x, edges[2].x, edges[2].y};
    std::string restricted = "xy xz yz pp pp pp\n";
    std::string general = "abc origin pp pp pp\n";
    for (int axis = 0; axis < 3; ++axis) {
      std::vector<double> corners(8);
      for (unsigned i = 0; i < 8; ++i) corners[i] = at(i & 1, i >> 1 & 1, i >> 2)[axis];
      std::sort(corners.begin(), corners.end());
      const Vec3d edge = edges[static_cast<std::size_t>(axis)];
      for (const double v : {corners[0], corners[7], tilts[axis]})
        restricted += std::to_string(v) + " ";
      for (const double v : {edge.x, edge.y, edge.z, origin[axis]})
        general += std::to_string(v) + " ";
      restricted += "\n";
      general += "\n";
    }
    for (const std::string& box : {restricted, general}) {
      const Model<double> model =
          load_bytes("a.dump", dump_frame("xsu ysu zsu\n0.5 0.25 0.75\n-1 2 1.5\n", box));
      check_cell(model, edges);
      CHECK(model.vertices == Points{at(0.5, 0.25, 0.75), at(-1, 2, 1.5)});
    }
  }
}

TEST_CASE("a damaged dump is refused") {
  const std::string good = dump_frame();
  check_all_refused(
      "a.lammpstrj",
      {{replaced(good, "\n2\n", "\n4000000000000\n"), "declares 4000000000000 atoms, but has 2"},
       {replaced(good, "\n2\n", "\n1\n"), "declares 1 atoms, but has 2"},
       {good.substr(0, good.size() - 12) + good, "frame 0 declares 2 atoms, but has 1"},
       {"ITEM: TIMESTEP\n5\n", "cut off before the atoms of frame 0"},
       {replaced(good, "\n9 1", "\n2 1"), "line 11: atom id 2 is also on line 10"},
       {replaced(good, "x y z", "vx vy vz"), "no positions"},
       {replaced(good, "x y z", "x y zs"), "no positions"},
       {replaced(good, "1.5 2 3", "1.5 2"), "line 11: the atom has 4 columns"},
       {replaced(good, "pp pp pp", "pp pf pp"), "but found 'pf'"},
       {replaced(good, "0 30\n", ""), "line 8: expected 2 numbers"},
       {replaced(good, "0 30\n", "0 0\n"), "box vector 3 is zero"},
       {replaced(good, "BOX ", "BOX\u00A0"), "line 5: cannot read the box"},
       {replaced(good, "ITEM: BOX", "TEM: BOX"), "expected 'ITEM:' after the number of atoms"},
       {replaced(good, "OF ATOMS", "OF ENTRIES"), "a dump of 'ENTRIES'"},
       {"1 2 3\n", "not a LAMMPS dump"}});
}

TEST_CASE("extended XYZ gives its lattice, however that is quoted") {
  for (const char* comment :
       {R"(Lattice="10 0 0 1 20 0 -2 3 30" Properties=species:S:1:pos:R:3 pbc="T T T")",
        R"(energy=-1 note="a \" Lattice=\"1 2\"" relaxed lattice = '10 0 0 1 20 0 -2 3 3d1')",
        R"(Lattice=[[10, 0, 0], [1, 20, 0], [-2, 3, 30]] pbc=[True, true, T])",
        R"(pbc=T "Lattice"={10 0 0 1 20 0 -2 3 30} properties="species:S:1:pos:R:3")"}) {
    CAPTURE(comment);
    const Model<double> model = load_bytes("a.extxyz", xyz_frame(comment));
    CHECK(model.vertices == two_atoms());
    check_cell(model, tilted());
  }
  const auto with = [](const char* comment) { return load_bytes("a.xyz", xyz_frame(comment)); };
  check_cell(with(R"(Lattice="10 20 30" pbc="F 1 F")"), upright(), {false, true, false});
  for (const char* slab :
       {R"(Lattice="1 0 0 0 2 0 0 0 0" pbc="T T F")", R"(Lattice="1 0 0 0 2 0 0 0 0")"}) {
    check_cell(with(slab), {{1, 0, 0}, {0, 2, 0}, {}}, {true, true, false});
  }
  for (const char* plain : {"", "lattice = fcc", "Lattice=5.43 = it's [odd", "properties=none",
                            R"(Properties=species:S:1:pos:R:3 pbc="F F F")"}) {
    CHECK(with(plain).vertices == two_atoms());
    CHECK_FALSE(with(plain).cell);
  }
}

TEST_CASE("ASE's cell is read beside a key of its user's, and from VEC lines") {
  const std::string properties = " Properties=species:S:1:pos:R:3 ";
  for (const char* own : {"lattice=fcc", R"(lattice="1 2 3")", "PBC=no"}) {
    check_cell(
        load_bytes("a.xyz", xyz_frame(R"(Lattice="10 20 30" pbc="T T F")" + properties + own)),
        upright(), {true, true, false});
    CHECK(load_bytes("a.xyz", xyz_frame(properties + own)).vertices == two_atoms());
  }
  const std::string frame = xyz_frame("") + "VEC1 10 0 0\nVEC2 1 20 0\nVEC3 -2 3 30\n";
  check_cell(load_bytes("a.xyz", frame), tilted());
  const Model<double> slab =
      load<double>(write_file("a.xyz", frame + replaced(frame, "VEC2 1 20 0\n", "")), {1});
  CHECK(slab.vertices == two_atoms());
  check_cell(slab, {{10, 0, 0}, {}, {-2, 3, 30}}, {true, false, true});
}

TEST_CASE("notes may follow a molecule, as in QM9") {
  const std::string molecule =
      xyz_frame("gdb 1\t157.7\t157.7", "O\t15.*^-1\t2\t3\t-0.5\nH\t4\t5.25\t6\t0.5\n") +
      "1341.3\t1341.4\t1562.6\t3038.3\t3151.6\nO\tO\nInChI=1S/H2O/h1H2\n";
  CHECK(load_bytes("a.xyz", molecule).vertices == two_atoms());
  CHECK(load_bytes("a.xyz", molecule + molecule).frames == 2);
  check_all_refused("a.xyz", {{molecule + "H 0 0 0\n", "line 8: more rows than the 2"}});
}

TEST_CASE("extended XYZ has its positions where Properties says") {
  for (const std::string& text : {xyz_frame("Properties=id:I:1:velo:R:3:pos:R:3:tag:S:1",
                                            "2 0 0 0 1.5 2 3 #a\n1 0 0 0 4 5.25 6 b # last\n"),
                                  xyz_frame("Properties=pos:R:3", "1.5 2 3\n4 5.25 6\n"),
                                  xyz_frame("Lattice=\"1 2 3\"", "1.5 2 3\n4 5.25 6\n")}) {
    CHECK(load_bytes("a.xyz", text).vertices == two_atoms());
  }
  const std::string good = xyz_frame("Properties=species:S:1:pos:R:3");
  check_all_refused(
      "a.xyz", {{xyz_frame("Lattice=\"1 0 0 0 1 0 0 0\""), "line 2: Lattice needs 9 numbers"},
                {xyz_frame("Lattice=\"1 2 0\" pbc=\"T T T\""), "box vector 3 is zero"},
                {xyz_frame("Lattice=\"1 2 3\" pbc=\"T T\""), "pbc needs 3 flags"},
                {xyz_frame("Lattice=\"1 2 3\" pbc=\"T T no\""), "neither T nor F"},
                {xyz_frame("Properties=species:S:1:velo:R:3"), "no pos:R:3"},
                {xyz_frame("Properties=species:S:1:pos:R"), "'pos' has no count"},
                {xyz_frame("Properties=a:S:1:b:I:1:pos:R:3"), "line 3: the atom has 4 columns"},
                {"400000000000" + good, "cut off after 2 of the 4000000000002 atoms"},
                {good + "H 0 0 0\n", "line 5: more rows than the 2 that frame 0 declares"}});
}

TEST_CASE("any frame can be chosen, and all are counted") {
  for (const std::string name : {"a.dump", "a.extxyz", "plain.xyz"}) {
    CAPTURE(name);
    const std::string frame = name == "a.dump"     ? dump_frame()
                              : name == "a.extxyz" ? xyz_frame("Lattice=\"10 20 30\"")
                                                   : xyz_frame("");
    std::string text = frame + replaced(frame, "5.25", "7") + "\n";
    text += replaced(replaced(frame, "5.25", "8"), "30", "40") + "\n";
    const auto path = write_file(name, text);
    const double expected[] = {5.25, 7, 8};
    for (int i = -3; i < 3; ++i) {
      const Model<double> model = load<double>(path, {i});
      CHECK(model.frames == 3);
      CHECK(model.vertices.at(1).y == expected[(i + 3) % 3]);
      CHECK(load_queries<double>(path, {i}).vertices == model.vertices);
      if (model.cell) CHECK(model.cell->vectors[2].z == (i == -1 || i == 2 ? 40 : 30));
    }
    CHECK(load<double>(path).vertices == two_atoms());
    CHECK_THROWS_WITH(load(path, {3}), doctest::Contains("no frame 3; the file has 3 frames"));
    CHECK_THROWS_AS(load(path, {-4}), InputError);
  }
  const auto table = write_file("a.csv", "1,2,3\n");
  CHECK(load(table, {-1}).frames == 1);
  CHECK_THROWS_WITH(load(table, {1}), doctest::Contains("the file has 1 frame,"));
}

TEST_CASE("particle files are read under their customary names, however they were saved") {
  const std::string data = data_file(atoms_section("# full", "1 1 0"));
  const std::string xyz = xyz_frame("Lattice=\"10 0 0 0 20 0 0 0 30\" pbc=\"T T T\"");
  const std::vector<std::pair<std::string, std::string>> files = {
      {"data.peptide", data},  {"A.DATA", data},
      {"data.txt", data},      {"dump.melt.100", dump_frame()},
      {"a.lmp", dump_frame()}, {"run.txt", dump_frame()},
      {"dump.xyz", xyz},       {"A.ExtXYZ", xyz}};
  for (const auto& file : files) {
    CAPTURE(file.first);
    const auto& [name, text] = file;
    for (const std::string& saved :
         {text, "\xEF\xBB\xBF" + replaced(text, "\n", "\r\n"), replaced(text, " ", "\t"),
          replaced(text, "\n", " \n  "), text.substr(0, text.size() - 1)}) {
      const Model<double> model = load_bytes(name, saved);
      CHECK(model.vertices == two_atoms());
      check_cell(model, upright());
    }
  }
  CHECK(load_bytes("data.csv", "1.5,2,3\n4,5.25,6\n").vertices == two_atoms());
  check_refused(write_file("data.melt.gz", data), "gzip");
  check_refused(write_file("a.dump", pack<int>({0x00088B1F, 0})), "gzip");
}

}  // namespace
}  // namespace mortree::io::test
