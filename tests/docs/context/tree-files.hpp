const auto& mesh_tree = given<mortree::Bvh<mortree::Triangle3f, mortree::Cuda>>();
const auto& ray_tree = given<mortree::RayBvh<mortree::Triangle3f, mortree::Cuda>>();
const auto& model = given<mortree::io::Model<float>>();
