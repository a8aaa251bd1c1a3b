#include "particles.hpp"

#include <tuple>

#include "number.hpp"
#include "text.hpp"

namespace mortree::io::detail {

void split_words(std::string_view line, WordList& words) {
  words.clear();
  for (auto word = take_word(line); !word.empty(); word = take_word(line)) words.push_back(word);
}

std::size_t frame_index(std::int64_t frame, std::size_t frames) {
  const auto count = static_cast<std::int64_t>(frames);
  if (frame < -count || frame >= count) {
    fail("there is no frame ", frame, "; the file has ", count, count == 1 ? " frame" : " frames",
         ", and the first is 0");
  }
  return static_cast<std::size_t>(frame < 0 ? frame + count : frame);
}

template <class T>
T parse_scientific(std::string_view word, std::size_t line, bool must_be_finite) {
  T value = 0;
  NumberStatus status = parse_real(word, value);
  if (status == NumberStatus::malformed) {
    std::string with_e = to_lower(word);
    std::replace(with_e.begin(), with_e.end(), 'd', 'e');
    status = parse_real(with_e, value);
  }
  if (!is_accepted(status, must_be_finite)) fail_at_line(line, describe<T>(status, word));
  return value;
}

template <class T>
Vec<T, 3> narrow_vector(const Vec3d& wide, std::size_t line) {
  Vec<T, 3> vector{};
  for (int axis = 0; axis < 3; ++axis) {
    const NumberStatus status = narrow(wide[axis], vector[axis]);
    if (status != NumberStatus::ok) fail_at_line(line, describe<T>(status, to_text(wide[axis])));
  }
  return vector;
}

template <class T>
Cell<T, 3> narrow_cell(const Cell3d& wide, std::size_t line) {
  Cell<T, 3> cell{{}, wide.periodic};
  for (int axis = 0; axis < 3; ++axis) {
    cell.vectors[axis] = narrow_vector<T>(wide.vectors[axis], line);
    if (cell.periodic[axis] && cell.vectors[axis] == Vec<T, 3>{}) {
      fail_at_line(line, "box vector ", axis + 1, " is zero, but its axis is periodic");
    }
  }
  return cell;
}

void open_empty_axes(Cell3d& cell) {
  for (int axis = 0; axis < 3; ++axis) cell.periodic[axis] = cell.vectors[axis] != Vec3d{};
}

double box_length(double low, double high, std::size_t line) {
  if (high < low) {
    fail_at_line(line, "the box ends at ", to_text(high), ", below its start at ", to_text(low));
  }
  return high - low;
}

std::int64_t parse_atom_id(std::string_view word, std::size_t line) {
  const auto id = parse_integer(word);
  if (!id || *id < 0) fail_at_line(line, quote(word), " is not an atom id");
  return *id;
}

template <class T>
std::vector<Vec<T, 3>> positions_by_id(std::vector<Atom<T>> atoms) {
  const auto is_before = [](const Atom<T>& a, const Atom<T>& b) {
    return std::tie(a.id, a.line) < std::tie(b.id, b.line);
  };
  if (!std::is_sorted(atoms.begin(), atoms.end(), is_before)) {
    std::sort(atoms.begin(), atoms.end(), is_before);
  }
  std::vector<Vec<T, 3>> positions(atoms.size());
  for (std::size_t i = 0; i < atoms.size(); ++i) {
    if (i > 0 && atoms[i].id == atoms[i - 1].id && atoms.back().id != 0) {
      fail_at_line(atoms[i].line, "atom id ", atoms[i].id, " is also on line ", atoms[i - 1].line);
    }
    positions[i] = atoms[i].position;
  }
  return positions;
}

template float parse_scientific(std::string_view, std::size_t, bool);
template double parse_scientific(std::string_view, std::size_t, bool);
template Vec3f narrow_vector(const Vec3d&, std::size_t);
template Vec3d narrow_vector(const Vec3d&, std::size_t);
template Cell3f narrow_cell(const Cell3d&, std::size_t);
template Cell3d narrow_cell(const Cell3d&, std::size_t);
template std::vector<Vec3f> positions_by_id(std::vector<Atom<float>>);
template std::vector<Vec3d> positions_by_id(std::vector<Atom<double>>);

}  // namespace mortree::io::detail
