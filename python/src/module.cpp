#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include <mortree/version.hpp>

#include "gil.hpp"
#include "operators.hpp"
#include "process.hpp"
#include "single_queries.hpp"
#include "xla.hpp"

// mortree._core, whose types are in _core.pyi. The package checks and converts the arguments, and
// knows the frameworks; this takes their arrays by DLPack, and lets go of the GIL.
namespace mortree::python {
namespace {

namespace nb = nanobind;
using Tensor = nb::ndarray<nb::ro>;
using MaybeTensor = std::optional<Tensor>;
using Starts = std::optional<nb::ndarray<const Index, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;

/// Checks that an array is a column or a table on the device.
Operand operand_of(const Tensor& tensor, int device) {
  const bool is_on_host = tensor.device_type() == nb::device::cpu::value ||
                          tensor.device_type() == nb::device::cuda_host::value;
  const bool is_on_gpu = tensor.device_type() == nb::device::cuda::value ||
                         tensor.device_type() == nb::device::cuda_managed::value;
  Dtype dtype = Dtype::missing;
  if (tensor.dtype() == nb::dtype<bool>()) dtype = Dtype::flag;
  if (tensor.dtype() == nb::dtype<std::int32_t>()) dtype = Dtype::int32;
  if (tensor.dtype() == nb::dtype<std::int64_t>()) dtype = Dtype::int64;
  if (tensor.dtype() == nb::dtype<float>()) dtype = Dtype::float32;
  if (tensor.dtype() == nb::dtype<double>()) dtype = Dtype::float64;
  Arguments::require(dtype != Dtype::missing && (tensor.ndim() == 1 || tensor.ndim() == 2) &&
                     (device == host ? is_on_host : is_on_gpu && tensor.device_id() == device));
  const auto stride = [&](std::size_t axis) {
    return static_cast<std::size_t>(tensor.stride(axis)) * tensor.itemsize();
  };
  const std::size_t rows = tensor.shape(0);
  const std::size_t columns = tensor.ndim() == 2 ? tensor.shape(1) : 1;
  return {{rows > 0 ? static_cast<const char*>(tensor.data()) : nullptr, rows, columns, stride(0),
           columns > 1 ? stride(1) : 0},
          dtype};
}

/// Checks the shape, type and device of an array: the last guard before raw memory is read.
Matrix matrix_of(const Tensor& tensor, Dtype dtype, int device, std::size_t columns) {
  const Operand operand = operand_of(tensor, device);
  if (operand.dtype == dtype && operand.matrix.columns == columns) return operand.matrix;
  throw InputError("an array does not have the tree's precision, dimension and device");
}

Matrix reals_for(const AnyTree& tree, const Tensor& tensor, std::size_t columns) {
  const Dtype dtype = tree.kind.is_double ? Dtype::float64 : Dtype::float32;
  return matrix_of(tensor, dtype, tree.kind.device, columns);
}

Matrix points_for(const AnyTree& tree, const Tensor& tensor) {
  return reals_for(tree, tensor, tree.kind.dimensions);
}

PerRow per_row(const AnyTree& tree, double all, const MaybeTensor& each) {
  return {all, each ? reals_for(tree, *each, 1) : Matrix{}};
}

PointInput input_for(const AnyTree& tree, const Tensor& points, const Starts& starts) {
  PointInput input{points_for(tree, points), {}, {}};
  if (starts) input.starts = {starts->data(), starts->size()};
  return input;
}

PointTree::Queries queries_for(const AnyTree& tree, const MaybeTensor& x, const Starts& starts) {
  return x ? PointTree::Queries(input_for(tree, *x, starts)) : std::nullopt;
}

/// An owner of the object that needs no GIL to be copied or let go.
std::shared_ptr<void> owner_of(nb::object object) {
  return {object.release().ptr(), [](void* owned) {
            const WithGil gil;
            or_sleep_at_exit([&] { Py_DecRef(static_cast<PyObject*>(owned)); });
          }};
}

nb::object owned_by(const std::shared_ptr<void>& owner) {
  return owner ? nb::borrow(static_cast<PyObject*>(owner.get())) : nb::none();
}

/// `lend(bytes)` returns an object that owns so much device memory, and its address.
Block borrow(nb::handle lend, std::size_t bytes) {
  const WithGil gil;
  const nb::int_ size(bytes);
  const nb::object loan =
      nb::steal(or_sleep_at_exit([&] { return PyObject_CallOneArg(lend.ptr(), size.ptr()); }));
  if (!loan.is_valid()) throw nb::python_error();
  return {PyLong_AsVoidPtr(nb::object(loan[1]).ptr()), owner_of(loan[0]), true};
}

/// An owner of the object that CUDA may let go on a thread of its own, where nothing may wait.
std::shared_ptr<void> owner_for_graph(nb::handle object) {
  const WithGil gil;
  return {object.inc_ref().ptr(), [](void* owned) {
            const auto let_go = [](void* pending) {
              Py_DecRef(static_cast<PyObject*>(pending));
              return 0;
            };
            if (Py_IsInitialized() != 0) Py_AddPendingCall(let_go, owned);
          }};
}

/// `fields` is (stream, lend, has_int64, threads, can_be_captured), from `Space.caller`.
Caller caller_of(const nb::tuple& fields) {
  Caller caller{static_cast<CUstream_st*>(PyLong_AsVoidPtr(fields[0].ptr())),
                {},
                nb::cast<bool>(fields[2]),
                nb::cast<int>(fields[3]),
                nb::cast<bool>(fields[4])};
  if (const nb::handle lend = fields[1]; !lend.is_none()) {
    caller.lend = [lend](std::size_t bytes) { return borrow(lend, bytes); };
  }
  return caller;
}

/// Keeps a block alive for an array that views it.
nb::capsule keeper_of(const Block& block) {
  return {new Block(block), [](void* kept) noexcept {
            const std::unique_ptr<Block> owned(static_cast<Block*>(kept));
            release_when_idle(std::move(*owned));
          }};
}

nb::dlpack::dtype dtype_named(std::string_view name) {
  if (name == "bool") return nb::dtype<bool>();
  if (name == "int32") return nb::dtype<std::int32_t>();
  if (name == "int64") return nb::dtype<std::int64_t>();
  return name == "float32" ? nb::dtype<float>() : nb::dtype<double>();
}

/// A result's memory as Python gets it. On the host that is a NumPy array. On a GPU it is the
/// framework's own object if that lent the memory, and else a Block.
nb::object memory_of(const Result& result) {
  const Block& block = result.block;
  if (result.size == 0) return nb::none();
  if (block.is_lent) return owned_by(block.owner);
  if (block.device != host) return nb::cast(block, nb::rv_policy::copy);
  return nb::ndarray<nb::numpy>(block.data, {result.size}, keeper_of(block), {},
                                dtype_named(result.dtype))
      .cast();
}

nb::object to_dlpack(const Block& block, const char* dtype, const nb::tuple& shape) {
  std::vector<std::size_t> sizes;
  for (const nb::handle size : shape) sizes.push_back(nb::cast<std::size_t>(size));
  return nb::ndarray<>(block.data, sizes.size(), sizes.data(), keeper_of(block), nullptr,
                       dtype_named(dtype), nb::device::cuda::value, block.device)
      .cast();
}

nb::list list_of(const Results& results) {
  nb::list list;
  for (const Result& result : results) {
    list.append(nb::make_tuple(memory_of(result), result.dtype, result.size));
  }
  return list;
}

/// Calls a tree's method without the GIL, and converts what it returns.
template <class Tree, class Returned, class... Parameters, class... Arguments>
auto call(Tree& tree, Returned (Tree::*method)(const Caller&, Parameters...),
          const nb::tuple& fields, Arguments&&... arguments) {
  const Caller caller = caller_of(fields);
  const auto run = [&] { return (tree.*method)(caller, arguments...); };
  if constexpr (std::is_void_v<Returned>) {
    run_call(std::cref(run));
  } else {
    Returned returned;
    run_call([&] { returned = run(); });
    if constexpr (std::is_same_v<Returned, Snapshot>) {
      return nb::make_tuple(list_of(returned.arrays), owned_by(returned.state));
    } else {
      return list_of(returned);
    }
  }
}

Arguments arguments_of(int device, const std::vector<MaybeTensor>& arrays,
                       std::vector<double> settings) {
  std::vector<Operand> operands;
  operands.reserve(arrays.size());
  for (const MaybeTensor& array : arrays)
    operands.push_back(array ? operand_of(*array, device) : Operand{});
  return {std::move(operands), std::move(settings)};
}

/// Runs an operator. Its `subject` is a tree, the candidates of a Verlet list, or None.
nb::list operate(const nb::tuple& fields, std::string_view name, nb::handle subject, int device,
                 const std::vector<MaybeTensor>& arrays, std::vector<double> settings) {
  Caller caller = caller_of(fields);
  AnyTree* tree = nullptr;
  Candidates* candidates = nullptr;
  if (!subject.is_none() && !nb::try_cast(subject, tree))
    candidates = nb::cast<Candidates*>(subject);
  Arguments::require((tree == nullptr || tree->kind.device == device) &&
                     (candidates == nullptr || candidates->kind.device == device));
  caller.keep_tree = [subject] { return owner_for_graph(subject); };
  const Arguments arguments = arguments_of(device, arrays, std::move(settings));
  Results results;
  run_call([&] {
    if (tree != nullptr) results = run_tree_operator(caller, *tree, name, arguments);
    if (candidates != nullptr) results = candidates->update(caller, arguments);
    if (subject.is_none()) results = run_operator(caller, device, name, arguments);
  });
  return list_of(results);
}

/// Runs a build or a refit. If it refuses a primitive, the error gets the name of the Python
/// argument at fault in front.
template <class Update>
void naming_argument(const char* of_coordinates, const Update& update) {
  try {
    update();
  } catch (const InputError& error) {
    const std::optional<Culprit> culprit = error.culprit();
    const bool is_index = culprit && culprit->kind == Culprit::Kind::vertex_index;
    const bool is_coordinate = culprit && culprit->kind == Culprit::Kind::primitive;
    if (!is_index && !is_coordinate) throw;
    throw InputError(std::string(is_index ? "faces" : of_coordinates) + ": " + error.what(),
                     culprit);
  }
}

/// Chooses Python's exception. nanobind makes a RuntimeError of any other.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  // A message can quote any bytes of a file.
  const auto raise = [](PyObject* type, const Error& error) {
    const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object text = nb::steal(PyUnicode_DecodeUTF8(error.what(), length, "replace"));
    PyErr_SetObject(type, text.ptr());
  };
  try {
    std::rethrow_exception(exception);
  } catch (const InputError& error) {
    raise(PyExc_ValueError, error);
  } catch (const OutOfMemory& error) {
    raise(PyExc_MemoryError, error);
  } catch (const io::WriteError& error) {
    raise(PyExc_OSError, error);
  }
}

void bind_point_tree(nb::module_& module) {
  nb::class_<PointTree, AnyTree>(module, "PointTree")
      .def("update",
           [](PointTree& tree, const nb::tuple& caller, const Tensor& points, const Starts& starts,
              const MaybeTensor& cells, bool is_refit, nb::object state) {
             PointInput input = input_for(tree, points, starts);
             const std::size_t d = tree.kind.dimensions;
             if (cells) input.cells = matrix_of(*cells, Dtype::float64, host, d * d + d);
             naming_argument("data", [&] {
               call(tree, &PointTree::update, caller, input, is_refit, owner_of(std::move(state)));
             });
           })
      .def("single_ball", single_ball)
      .def("within",
           [](PointTree& tree, const nb::tuple& caller, const MaybeTensor& x, const Starts& starts,
              double radius, const MaybeTensor& radii, int form, bool half,
              std::optional<Index> max_neighbors, bool distances, bool shifts, bool displacements) {
             const ListRequest request{static_cast<ListForm>(form),
                                       per_row(tree, radius, radii),
                                       {half, false, max_neighbors},
                                       distances,
                                       shifts,
                                       displacements};
             return call(tree, &PointTree::list, caller, queries_for(tree, x, starts), request);
           });
  module.def("point_tree", [](bool is_double, int device, std::size_t dimensions, int leaf_size) {
    return make_point_tree({is_double, device, dimensions}, leaf_size);
  });
}

void bind_mesh_tree(nb::module_& module) {
  nb::class_<MeshTree, AnyTree>(module, "MeshTree")
      .def("update",
           [](MeshTree& tree, const nb::tuple& caller, const Tensor& vertices,
              const MaybeTensor& faces, nb::object state) {
             std::optional<Matrix> corners;
             if (faces) corners = matrix_of(*faces, Dtype::int32, tree.kind.device, 3);
             naming_argument("vertices", [&] {
               call(tree, &MeshTree::update, caller, points_for(tree, vertices), corners,
                    owner_of(std::move(state)));
             });
           })
      .def("single_ray", single_ray)
      .def("faces", [](MeshTree& tree, const nb::tuple& caller) {
        return call(tree, &MeshTree::faces, caller);
      });
  module.def("mesh_tree", [](bool is_double, int device) {
    return make_mesh_tree({is_double, device, 3});
  });
}

void bind_all(nb::module_& module) {
  // Debuggers and profilers keep frames, and so trees, past the end of the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  join_process();
  module.attr("version") = MORTREE_VERSION_STRING;
#ifdef MORTREE_HAS_CUDA
  module.def("cuda_available", &Cuda::available);
#else
  module.def("cuda_available", [] { return false; });
#endif
  module.def("follow_default_stream", [](int device, std::optional<std::uintptr_t> stream) {
    std::optional<CUstream_st*> follower;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack passes a stream as a number.
    if (stream) follower = reinterpret_cast<CUstream_st*>(*stream);
    const WithoutGil released;
    order_streams(device, nullptr, follower);
  });
  module.def("operate", operate, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg());
  const nb::class_<Candidates> candidates(module, "Candidates");
  module.def("candidates", [](bool is_double, int device, std::size_t dimensions, double cutoff,
                              double skin, bool half) {
    return make_candidates({is_double, device, dimensions}, {cutoff, skin, half});
  });
  module.def("xla_handler", [](bool is_for_gpu) {
    return nb::capsule(reinterpret_cast<void*>(xla_handler(is_for_gpu)));
  });
  module.def("share_with_xla", [](std::uint64_t handle, std::optional<AnyTree*> tree) {
    const WithoutGil released;
    share_with_xla(handle, tree.value_or(nullptr));
  });
  module.def("has_frame_hook", [] {
    return _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) !=
           _PyEval_EvalFrameDefault;
  });
  module.def("read", [](const std::filesystem::path& path, std::int64_t frame,
                        const std::vector<std::string>& columns, const std::string& atom_style,
                        bool skip_non_finite, bool is_float_by_default) {
    const io::LoadOptions options{frame, columns, atom_style, {}, {}, skip_non_finite};
    const FileInput input = [&] {
      const WithoutGil released;
      return read_input(path, options, is_float_by_default);
    }();
    return nb::make_tuple(list_of(input.arrays), input.dimensions, input.is_mesh, input.leaf_size);
  });

  nb::class_<Block>(module, "Block").def("to_dlpack", &to_dlpack);
  nb::class_<AnyTree>(module, "AnyTree")
      .def("coordinates",
           [](AnyTree& tree, const nb::tuple& caller) {
             return call(tree, &AnyTree::coordinates, caller);
           })
      .def("sample", [](AnyTree& tree,
                        const nb::tuple& caller) { return call(tree, &AnyTree::sample, caller); })
      .def("snapshot",
           [](AnyTree& tree, const nb::tuple& caller) {
             return call(tree, &AnyTree::snapshot, caller);
           })
      .def_prop_ro("is_in_graph", &AnyTree::is_in_graph)
      .def_prop_ro("state", [](const AnyTree& tree) { return owned_by(tree.state()); })
      .def("save", [](AnyTree& tree, const nb::tuple& caller, const std::filesystem::path& path) {
        call(tree, &AnyTree::save, caller, path);
      });
  bind_point_tree(module);
  bind_mesh_tree(module);
}

}  // namespace
}  // namespace mortree::python

// NOLINTNEXTLINE(readability-identifier-naming, performance-unnecessary-value-param)
NB_MODULE(_core, module) { mortree::python::bind_all(module); }
