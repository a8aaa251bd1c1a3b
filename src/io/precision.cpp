#include "io/precision.hpp"

#include <array>
#include <charconv>
#include <utility>

#include <mortree/shapes.hpp>

#include "io/mesh/scene.hpp"
#include "io/number.hpp"
#include "io/text.hpp"

namespace mortree::io::detail {
namespace {

using FloatLimits = std::numeric_limits<float>;

/// Float is precise to 6e-8 of a coordinate. So a model is refused only if it lies more than about
/// 200 times its size from the origin, where it has lost two of float's seven digits.
constexpr double most_relative_shift = 1e-5;

/// The squares of a smaller model's distances may underflow in float.
constexpr double least_size_in_float = 1e-9;

constexpr std::size_t sampled_rows = 4096;

template <class... Precision>
std::string in_scientific(double value, Precision... precision) {
  std::array<char, 32> text{};
  const auto written = std::to_chars(text.data(), text.data() + text.size(), value,
                                     std::chars_format::scientific, precision...);
  return {text.data(), written.ptr};
}

int significant_digits(const std::string& scientific) {
  const auto end = std::find(scientific.begin(), scientific.end(), 'e');
  return static_cast<int>(std::count_if(scientific.begin(), end, is_digit));
}

double rounded_to_float(double value) { return static_cast<float>(value); }

/// Whether the nearest float, written to as many digits as the value has, reads otherwise.
bool float_drops_digit(double value) {
  const std::string digits = in_scientific(value);
  return in_scientific(rounded_to_float(value), significant_digits(digits) - 1) != digits;
}

bool float_holds_all(const double* values, std::size_t count) {
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double value = values[i];
    if (!std::isfinite(value)) continue;
    largest = std::max(largest, std::abs(value));
    if (rounded_to_float(value) == value) continue;
    if (std::abs(value) < FloatLimits::min()) return false;
    if (significant_digits(in_scientific(value)) > FloatLimits::digits10) return false;
  }
  return largest == 0 || (largest >= least_size_in_float && largest <= coordinate_limit<float>());
}

template <class T>
const T* coordinates_of(const Vec<T, 3>* points) {
  static_assert(sizeof(Vec<T, 3>) == 3 * sizeof(T));
  return reinterpret_cast<const T*>(points);
}

float float_unless_too_large(double wide, const char* owner, std::size_t number) {
  float value = 0;
  if (narrow(wide, value) != NumberStatus::too_large) return value;
  fail(owner, " ", number, ": ", describe<float>(NumberStatus::too_large, to_text(wide)));
}

Vec3f float_unless_too_large(const Vec3d& wide, const char* owner, std::size_t number) {
  return {float_unless_too_large(wide.x, owner, number),
          float_unless_too_large(wide.y, owner, number),
          float_unless_too_large(wide.z, owner, number)};
}

/// The bulk of a sample: each column's finite values without the lowest and the highest tenth, so
/// that neither a stray point nor a vast ground plane decides.
struct Bulk {
  explicit Bulk(const Table<double>& sample) {
    for (const bool is_trimmed : {true, false}) {
      values.clear();
      for (std::size_t column = 0; column < sample.columns; ++column)
        add(sample, column, is_trimmed);
      if (size > 0) break;
    }
  }

  std::vector<double> values;
  double size = 0;  ///< The widest range of a column.

 private:
  void add(const Table<double>& sample, std::size_t column, bool is_trimmed) {
    std::vector<double> sorted;
    for (std::size_t i = column; i < sample.values.size(); i += sample.columns) {
      if (std::isfinite(sample.values[i])) sorted.push_back(sample.values[i]);
    }
    if (sorted.empty()) return;
    std::sort(sorted.begin(), sorted.end());
    const auto tail = static_cast<std::ptrdiff_t>(is_trimmed ? sorted.size() / 10 : 0);
    values.insert(values.end(), sorted.begin() + tail, sorted.end() - tail);
    size = std::max(size, values.back() - sorted.begin()[tail]);
  }
};

}  // namespace

bool float_holds(const Table<double>& table) {
  return float_holds_all(table.values.data(), table.values.size());
}

bool float_holds(const Model<double>& model) {
  return float_holds_all(coordinates_of(model.vertices.data()), 3 * model.vertices.size()) &&
         (!model.cell || float_holds_all(coordinates_of(model.cell->vectors), 9));
}

// A transform and a vertex may each be exact, and the point that they make not be.
bool float_holds(const SceneModel<double>& scene) {
  for (const Model<double>& mesh : scene.meshes) {
    if (!float_holds(mesh)) return false;
  }
  for (const Instance<double>& instance : scene.instances) {
    for (const auto& row : instance.transform.rows) {
      if (!float_holds_all(row, 4)) return false;
    }
  }
  return float_holds(sample_of(scene));
}

Table<float> to_float(Table<double> table) {
  Table<float> result{table.rows, table.columns, {}, std::move(table.names)};
  result.values.resize(table.values.size());
  for (std::size_t i = 0; i < table.values.size(); ++i) {
    result.values[i] = float_unless_too_large(table.values[i], "row", i / table.columns);
  }
  return result;
}

Model<float> to_float(Model<double> model) {
  Model<float> result{std::vector<Vec3f>(model.vertices.size()),
                      std::move(model.triangles),
                      model.dimensions,
                      std::move(model.faces),
                      std::move(model.materials),
                      std::move(model.material_names),
                      std::nullopt,
                      model.frames,
                      std::move(model.skipped)};
  for (std::size_t i = 0; i < model.vertices.size(); ++i) {
    result.vertices[i] = float_unless_too_large(model.vertices[i], "vertex", i);
  }
  if (!model.cell) return result;
  result.cell = Cell3f{{}, model.cell->periodic};
  for (std::size_t i = 0; i < 3; ++i) {
    result.cell->vectors[i] = float_unless_too_large(model.cell->vectors[i], "cell vector", i);
  }
  return result;
}

SceneModel<float> to_float(SceneModel<double> scene) {
  return narrow_scene<float>(std::move(scene));
}

template <class T>
Table<double> sample_of(const T* values, std::size_t rows, std::size_t columns) {
  Table<double> sample{0, rows == 0 ? 0 : columns, {}, {}};
  const std::size_t count = std::min(rows, sampled_rows);
  for (std::size_t i = 0; i < count; ++i) {
    const T* const row = values + i * rows / count * columns;
    if (std::all_of(row, row + columns, [](T value) { return value == 0; })) continue;
    sample.values.insert(sample.values.end(), row, row + columns);
    ++sample.rows;
  }
  return sample;
}

template <class T>
Table<double> sample_of(const Table<T>& table) {
  return sample_of(table.values.data(), table.rows, table.columns);
}

template <class T>
Table<double> sample_of(const Model<T>& model) {
  return sample_of(coordinates_of(model.vertices.data()), model.vertices.size(), 3);
}

template <class T>
Table<double> sample_of(const SceneModel<T>& scene) {
  Table<double> sample{0, 3, {}, {}};
  for (const Instance<T>& instance : scene.instances) {
    const auto& vertices = scene.meshes[static_cast<std::size_t>(instance.geometry)].vertices;
    const std::size_t count = std::min(vertices.size(), sampled_rows / scene.instances.size() + 3);
    for (std::size_t i = 0; i < count; ++i) {
      const Vec<T, 3>& vertex = vertices[i * vertices.size() / count];
      const auto placed = [&](const T(&row)[4]) {
        return dot(Vec3d{row[0], row[1], row[2]}, Vec3d{vertex.x, vertex.y, vertex.z}) + row[3];
      };
      const auto& [x, y, z] = instance.transform.rows;
      const Vec3d point{placed(x), placed(y), placed(z)};
      if (point == Vec3d{}) continue;
      sample.values.insert(sample.values.end(), {point.x, point.y, point.z});
      ++sample.rows;
    }
  }
  return sample;
}

bool is_coarse_in_float(const Table<double>& sample) {
  const Bulk bulk(sample);
  const auto is_coarse = [&](double value) {
    return std::abs(value) * FloatLimits::epsilon() > most_relative_shift * bulk.size;
  };
  return bulk.size == 0 || std::any_of(bulk.values.begin(), bulk.values.end(), is_coarse);
}

void refuse_ruin(const Table<double>& sample, const char* remedy) {
  const Bulk bulk(sample);
  // A lone point has no size to judge by.
  if (bulk.size == 0) return;
  for (const double value : bulk.values) {
    const double rounded = rounded_to_float(value);
    if (std::abs(rounded - value) > most_relative_shift * bulk.size && float_drops_digit(value)) {
      fail("float would round ", to_text(value), " to ", to_text(rounded),
           ", which is too coarse for points so close together; ", remedy);
    }
  }
}

template Table<double> sample_of(const double*, std::size_t, std::size_t);
template Table<double> sample_of(const Table<float>&);
template Table<double> sample_of(const Table<double>&);
template Table<double> sample_of(const Model<float>&);
template Table<double> sample_of(const Model<double>&);
template Table<double> sample_of(const SceneModel<float>&);
template Table<double> sample_of(const SceneModel<double>&);

}  // namespace mortree::io::detail
