auto& cells = given<mortree::ParticleSet<mortree::Vec3f, mortree::Cuda>>();
const auto p = cells.view();
