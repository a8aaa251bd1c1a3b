const auto& tree = given<mortree::Bvh<mortree::Sphere3f, mortree::Cuda>>();
const auto regions = given_array<mortree::Box3f>();
const auto rays = given_array<mortree::Ray3f>();
const auto hits = given_array<mortree::Hit<float>>();
