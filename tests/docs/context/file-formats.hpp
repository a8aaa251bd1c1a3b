const auto& points = given<std::vector<mortree::Vec3f>>();
const auto& densities = given<std::vector<float>>();
const auto& labels = given<std::vector<mortree::Index>>();
