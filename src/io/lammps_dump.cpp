#include <array>
#include <optional>
#include <utility>

#include "number.hpp"
#include "particles.hpp"
#include "readers.hpp"
#include "table_layout.hpp"
#include "text.hpp"

// The text files of LAMMPS's dump atom and dump custom: frames, each a run of items.
namespace mortree::io::detail {
namespace {

bool is_item(std::string_view line) { return equals_any_case(line.substr(0, 5), "item:"); }

/// Removes these words from the start of a line if it has them all.
bool take_phrase(std::string_view& line, std::string_view phrase) {
  std::string_view rest = line;
  while (!phrase.empty()) {
    if (!equals_any_case(take_word(rest), take_word(phrase))) return false;
  }
  line = rest;
  return true;
}

/// An item's line from after its name, and the lines below it.
struct Item {
  std::string_view arguments;
  LineReader body{{}};

  std::size_t line() const { return body.number(); }
};

struct DumpFrame {
  std::optional<Item> box;
  Item atoms;
  std::size_t count = 0;
};

/// Moves to the next item, and returns how many lines lie before it.
std::size_t skip_to_item(LineReader& lines) {
  std::size_t skipped = 0;
  std::string_view line;
  for (LineReader ahead = lines; ahead.next_filled(line) && !is_item(line); lines = ahead) {
    ++skipped;
  }
  return skipped;
}

/// Finds a frame's parts and counts its atoms, but reads no coordinate.
std::optional<DumpFrame> next_frame(LineReader& lines, std::size_t index) {
  DumpFrame frame;
  std::optional<std::size_t> declared;
  std::string_view line;
  if (!lines.next_filled(line)) return std::nullopt;
  do {
    if (!is_item(line)) {
      fail_at_line(lines.number(), "not a LAMMPS dump: expected 'ITEM:' but found ", quote(line));
    }
    line.remove_prefix(5);
    if (take_phrase(line, "number of atoms")) {
      if (declared) fail_at_line(lines.number(), "frame ", index, " has no ITEM: ATOMS");
      declared = take_count(lines);
      if (!declared) fail_at_line(lines.number() + 1, "expected the number of atoms");
    } else if (take_phrase(line, "number of")) {
      fail_at_line(lines.number(), "this is a dump of ", quote(trim(line)), ", not of atoms");
    } else if (take_phrase(line, "box bounds")) {
      frame.box = Item{line, lines};
    } else if (take_phrase(line, "atoms")) {
      frame.atoms = {line, lines};
      if (!declared) fail_at_line(lines.number(), "ITEM: NUMBER OF ATOMS must come first");
      frame.count = skip_to_item(lines);
      if (frame.count == *declared) return frame;
      fail_at_line(frame.atoms.line(), "frame ", index, " declares ", *declared, " atoms, but has ",
                   frame.count);
    } else if (to_lower(line).find("box") != std::string::npos) {
      fail_at_line(lines.number(), "cannot read the box from ", quote(trim(line)));
    }
    skip_to_item(lines);
  } while (lines.next_filled(line));
  fail_at_line(lines.number(), "the file is cut off before the atoms of frame ", index);
}

struct SimulationBox {
  Cell3d cell{};
  Vec3d origin{};
};

/// Old versions write no flags; LAMMPS is periodic unless told otherwise.
Vec<bool, 3> parse_boundaries(std::string_view flags, std::size_t line) {
  Vec<bool, 3> periodic{true, true, true};
  if (trim(flags).empty()) return periodic;
  for (int axis = 0; axis < 3; ++axis) {
    const std::string flag = to_lower(take_word(flags));
    periodic[axis] = flag == "pp";
    if (!periodic[axis] && (flag.size() != 2 || flag.find_first_not_of("fsm") != flag.npos)) {
      fail_at_line(line, "expected three boundaries such as pp or fs, but found ", quote(flag));
    }
  }
  return periodic;
}

SimulationBox parse_box(Item item) {
  const bool is_general = take_phrase(item.arguments, "abc origin");
  const bool is_tilted = take_phrase(item.arguments, "xy xz yz");
  SimulationBox box;
  box.cell.periodic = parse_boundaries(item.arguments, item.line());

  const std::size_t width = is_general ? 4 : (is_tilted ? 3 : 2);
  const std::size_t first_line = item.line() + 1;
  std::array<double, 4> rows[3] = {};
  WordList words;
  for (auto& row : rows) {
    std::string_view line;
    item.body.next_filled(line);
    split_words(line, words);
    if (is_item(line) || words.size() != width) {
      fail_at_line(item.line(), "expected ", width, " numbers of the box");
    }
    for (std::size_t i = 0; i < width; ++i)
      row[i] = parse_scientific<double>(words[i], item.line());
  }

  if (is_general) {
    for (int axis = 0; axis < 3; ++axis) {
      box.cell.vectors[axis] = {rows[axis][0], rows[axis][1], rows[axis][2]};
      box.origin[axis] = rows[axis][3];
    }
    return box;
  }
  // The bounds are those of the upright box around the tilted one.
  const double xy = rows[0][2];
  const double xz = rows[1][2];
  const double yz = rows[2][2];
  const Vec3d below{std::min({0.0, xy, xz, xy + xz}), std::min(0.0, yz), 0};
  const Vec3d above{std::max({0.0, xy, xz, xy + xz}), std::max(0.0, yz), 0};
  box.cell.vectors[1].x = xy;
  box.cell.vectors[2] = {xz, yz, 0};
  for (int axis = 0; axis < 3; ++axis) {
    box.origin[axis] = rows[axis][0] - below[axis];
    box.cell.vectors[axis][axis] = box_length(box.origin[axis], rows[axis][1] - above[axis],
                                              first_line + static_cast<std::size_t>(axis));
  }
  return box;
}

struct DumpColumns {
  std::size_t width = 0;
  std::optional<std::size_t> id;
  std::vector<std::size_t> axes;  ///< Two for a dump without z.
  bool is_scaled = false;
};

DumpColumns find_columns(const Item& atoms) {
  // The oldest dumps name no columns, and have these.
  const std::string text =
      trim(atoms.arguments).empty() ? "id type xs ys zs" : to_lower(atoms.arguments);
  WordList names;
  split_words(text, names);
  const auto find = [&](const std::string& name) -> std::optional<std::size_t> {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) return std::nullopt;
    return static_cast<std::size_t>(found - names.begin());
  };
  const auto find_axes = [&](const char* kind) {
    std::vector<std::size_t> axes;
    for (const char* axis : {"x", "y", "z"}) {
      auto column = find(join(axis, kind));
      if (!column) column = find(join(axis, kind, "u"));
      if (!column) break;
      axes.push_back(*column);
    }
    return axes;
  };

  const std::vector<std::size_t> plain = find_axes("");
  const std::vector<std::size_t> scaled = find_axes("s");
  const bool is_scaled = scaled.size() > plain.size();
  DumpColumns columns{names.size(), find("id"), is_scaled ? scaled : plain, is_scaled};
  const bool has_z = find("z") || find("zu") || find("zs") || find("zsu");
  if (columns.axes.size() < (has_z ? 3U : 2U)) {
    fail_at_line(atoms.line(), "the atoms have no positions: expected the columns x y z, ",
                 "xu yu zu, xs ys zs or xsu ysu zsu");
  }
  return columns;
}

template <class T>
Vec<T, 3> parse_position(const WordList& words, const DumpColumns& columns,
                         const SimulationBox& box, std::size_t line) {
  const auto dimensions = static_cast<int>(columns.axes.size());
  const auto word = [&](int axis) { return words[columns.axes[static_cast<std::size_t>(axis)]]; };
  if (!columns.is_scaled) {
    Vec<T, 3> position{};
    for (int axis = 0; axis < dimensions; ++axis) {
      position[axis] = parse_scientific<T>(word(axis), line);
    }
    return position;
  }
  Vec3d position = box.origin;
  for (int axis = 0; axis < dimensions; ++axis) {
    position = position + box.cell.vectors[axis] * parse_scientific<double>(word(axis), line);
  }
  if (dimensions == 2) position.z = 0;
  return narrow_vector<T>(position, line);
}

template <class T>
Model<T> read_frame(const DumpFrame& frame) {
  const DumpColumns columns = find_columns(frame.atoms);
  Model<T> model;
  model.dimensions = static_cast<int>(columns.axes.size());
  SimulationBox box;
  if (frame.box) {
    box = parse_box(*frame.box);
    if (model.dimensions == 2) box.cell.periodic.z = false;
    model.cell = narrow_cell<T>(box.cell, frame.box->line());
  } else if (columns.is_scaled) {
    fail_at_line(frame.atoms.line(), "the positions are scaled, but the frame has no box");
  }

  std::vector<Atom<T>> atoms(frame.count);
  LineReader lines = frame.atoms.body;
  WordList words;
  for (Atom<T>& atom : atoms) {
    std::string_view row;
    lines.next_filled(row);
    atom.line = lines.number();
    split_words(row, words);
    if (words.size() != columns.width) {
      fail_at_line(atom.line, "the atom has ", words.size(), " columns, but ITEM: ATOMS has ",
                   columns.width);
    }
    if (columns.id) atom.id = parse_atom_id(words[*columns.id], atom.line);
    atom.position = parse_position<T>(words, columns, box, atom.line);
  }
  model.vertices = positions_by_id(std::move(atoms));
  return model;
}

}  // namespace

bool is_lammps_dump(std::string_view text) {
  std::string_view line;
  return LineReader(text).next_filled(line) && starts_with(line, "ITEM:");
}

template <class T>
Model<T> read_lammps_dump(std::string_view text, std::int64_t frame) {
  LineReader lines(text);
  std::vector<DumpFrame> frames;
  while (const auto next = next_frame(lines, frames.size())) frames.push_back(*next);
  if (frames.empty()) fail("the file is blank");
  Model<T> model = read_frame<T>(frames[frame_index(frame, frames.size())]);
  model.frames = static_cast<std::int64_t>(frames.size());
  return model;
}

template Model<float> read_lammps_dump(std::string_view, std::int64_t);
template Model<double> read_lammps_dump(std::string_view, std::int64_t);

}  // namespace mortree::io::detail
