#include "io/file.hpp"
#include "io/mtree/contents.hpp"
#include "rays/sizes.hpp"

// A RayBvh in a .mtree file. Nothing else in this library knows how one lies in memory: if that
// changes, these functions go on converting to and from what the format says.
namespace mortree::io {
namespace detail {
namespace {

template <class T>
constexpr std::size_t wide_node_bytes = 3 * sizeof(T) + 3 * sizeof(U16) + 3 * sizeof(U32) + 48;

template <class Primitive>
constexpr std::size_t slot_bytes = sizeof(U32) + (core::is_triangle<Primitive> ? 6 : 0);

template <class T>
std::string encode_nodes(const Box<T, 3>& bounds, const std::vector<core::WideNode<T>>& nodes) {
  std::string bytes;
  bytes.reserve(sizeof(bounds) + nodes.size() * wide_node_bytes<T>);
  for (const Vec<T, 3>& corner : {bounds.min, bounds.max}) {
    put<T>(bytes, corner.x, corner.y, corner.z);
  }
  for (const core::WideNode<T>& node : nodes) {
    put<T>(bytes, node.origin.x, node.origin.y, node.origin.z);
    put<U16>(bytes, node.spacings[0], node.spacings[1], node.spacings[2]);
    put<U32>(bytes, node.first_child, node.first_slot, node.masks);
    for (int axis = 0; axis < 3; ++axis) {
      for (int child = 0; child < core::wide_children; ++child) {
        put<U8>(bytes, node.plane(axis, child, 0), node.plane(axis, child, 1));
      }
    }
  }
  return bytes;
}

template <class T>
std::vector<core::WideNode<T>> decode_nodes(Contents& file, Box<T, 3>& bounds) {
  Fields fields(
      file.sections.read("WIDE", 1, sizeof(bounds) + file.wide_node_count * wide_node_bytes<T>));
  bounds = fields.take<T, Box<T, 3>>();
  std::vector<core::WideNode<T>> nodes(file.wide_node_count);
  for (core::WideNode<T>& node : nodes) {
    node.origin = fields.take<T, Vec<T, 3>>();
    for (int axis = 0; axis < 3; ++axis) node.spacings[axis] = fields.take<U16>();
    node.first_child = fields.take<Index>();
    node.first_slot = fields.take<Index>();
    node.masks = fields.take<U32>();
    for (auto& axis : node.planes) {
      for (U32& two_children : axis) two_children = fields.take<U32>();
    }
  }
  return nodes;
}

void put_part(std::string& bytes, const core::Part& part) {
  for (const U32 bound : {part.low, part.high}) put<U8>(bytes, bound, bound >> 8, bound >> 16);
}

core::Part take_part(Fields& fields, std::size_t slot) {
  const auto low = fields.take<U8, Vec<U8, 3>>();
  const auto high = fields.take<U8, Vec<U8, 3>>();
  if (low.x > high.x || low.y > high.y || low.z > high.z || low.x + low.y + low.z > 255 ||
      high.x + high.y + high.z < 255) {
    fail_invalid("slot ", slot, " stands for no part of its triangle");
  }
  const auto packed = [](const Vec<U8, 3>& v) { return U32{v.x} | U32{v.y} << 8 | U32{v.z} << 16; };
  return {packed(low), packed(high)};
}

template <class Primitive>
EncodedPart encode_arrays(const core::RayBvhArrays<Primitive>& arrays) {
  std::vector<Primitive> by_id(arrays.size);
  std::string slots;
  slots.reserve(arrays.slots.size() * slot_bytes<Primitive>);
  for (const core::WideSlot<Primitive>& slot : arrays.slots) {
    by_id[static_cast<std::size_t>(slot.id())] = slot.shape();
    put<U32>(slots, slot.id());
    if constexpr (core::is_triangle<Primitive>) put_part(slots, slot.part());
  }

  EncodedPart part = encode_primitives(by_id);
  put<U32>(part.sections["RAYS"], arrays.quality == Quality::fast ? 0 : 1, arrays.nodes.size(),
           arrays.slots.size());
  part.sections["WIDE"] = encode_nodes(arrays.bounds, arrays.nodes);
  part.sections["SLOT"] = std::move(slots);
  return part;
}

/// The links are left for the RayBvh to check.
template <class Primitive>
core::RayBvhArrays<Primitive> read_arrays(const std::filesystem::path& path) {
  Contents file(path);
  file.require(file.info.has_ray_tree, "RayBvh", primitive_type<Primitive>);
  core::RayBvhArrays<Primitive> arrays{file.info.quality, file.info.count, {}, {}, {}};
  arrays.nodes = decode_nodes(file, arrays.bounds);

  Fields fields(file.sections.read("SLOT", file.slot_count, slot_bytes<Primitive>));
  const std::vector<Primitive> by_id = decode_primitives<Primitive>(file);
  arrays.slots.resize(file.slot_count);
  for (std::size_t slot = 0; slot < file.slot_count; ++slot) {
    const auto id = fields.take<U32>();
    if (id >= by_id.size()) fail_invalid("slot ", slot, " has an id out of range");
    const core::Part part = core::is_triangle<Primitive> ? take_part(fields, slot) : core::Part{};
    arrays.slots[slot] = core::WideSlot<Primitive>::of(by_id[id], static_cast<Index>(id), part);
  }
  file.sections.verify_rest();
  return arrays;
}

}  // namespace

template <class Primitive, class Backend>
EncodedPart encode(const Backend& backend, const RayBvh<Primitive, Backend>& tree) {
  return encode_arrays(core::host_copy(backend, tree));
}

}  // namespace detail

template <class Primitive, class Backend>
RayBvh<Primitive, Backend> load_ray_tree(const Backend& backend,
                                         const std::filesystem::path& path) {
  const mortree::detail::ProfileRange range("io::load_ray_tree");
  return detail::naming_file(path, [&] {
    return RayBvh<Primitive, Backend>(backend, detail::read_arrays<Primitive>(path));
  });
}

#define MORTREE_INSTANTIATE_RAY_FILE(Backend, Shape, T)                             \
  template detail::EncodedPart detail::encode(const Backend&,                       \
                                              const RayBvh<Shape<T, 3>, Backend>&); \
  template RayBvh<Shape<T, 3>, Backend> load_ray_tree(const Backend&, const std::filesystem::path&);
MORTREE_EACH_RAY_PRIMITIVE(MORTREE_INSTANTIATE_RAY_FILE, Cpu)
#ifdef MORTREE_HAS_CUDA
MORTREE_EACH_RAY_PRIMITIVE(MORTREE_INSTANTIATE_RAY_FILE, Cuda)
#endif

}  // namespace mortree::io
