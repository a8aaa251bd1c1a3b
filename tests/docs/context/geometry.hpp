auto& mesh = given<mortree::Bvh<mortree::Triangle3f, mortree::Cuda>>();
const auto& other = mesh;
const auto& tree = mesh;
const auto corners = given_array<mortree::Vec3i>();
const auto moved = vertices;
const auto closest = given_array<mortree::ClosestPoint<float>>();
const auto flags = given_array<std::uint8_t>();
const auto numbers = given_array<float>();
