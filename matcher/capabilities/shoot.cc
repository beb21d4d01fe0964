#include "matcher/capabilities/shoot.h"

#include <array>

namespace nodefit::matcher {
namespace {

struct PoolRequirement {
  const char* capability;
  bool WorkerPool::*setting;
  const char* if_set;
  const char* otherwise;
};

constexpr std::array<PoolRequirement, 2> kPoolRequirements = {{
    {"gardener-update-type", &WorkerPool::in_place, "in-place", "rolling"},
    {"gardener-boot-type", &WorkerPool::secure_boot, "secure", "standard"},
}};

WorkerPool ReadWorkerPool(const doc::Value& worker, GardenerReader& reader) {
  const doc::Value& machine =
      reader.OpenMap(worker["machine"], {"type", "image", "architecture", "secureBoot"});
  const doc::Value& image = reader.OpenMap(machine["image"], {"name", "version"});
  if (machine.is_null()) reader.Fail(worker.place(), "machine is required");
  WorkerPool pool;
  pool.machine_type = reader.RequiredText(machine, "type");
  pool.architecture = reader.Architecture(machine["architecture"]);
  if (reader.OptionalVersion(image["version"])) {
    pool.version = image["version"].text();
    reader.RequiredText(image, "name");
  }
  pool.image = reader.Text(image["name"]);
  pool.in_place = reader.Choice(worker["updateStrategy"], {"AutoRollingUpdate", "AutoInPlaceUpdate",
                                                           "ManualInPlaceUpdate"}) != 0;
  pool.secure_boot = reader.Bool(machine["secureBoot"], false);
  pool.cri = reader.ReadCri(worker["cri"]);
  pool.kubelet = reader.OptionalVersion(reader.Map(worker["kubernetes"])["version"]);
  return pool;
}

}  // namespace

absl::StatusOr<std::vector<WorkerPool>> ParseWorkerPools(const doc::Value& shoot,
                                                         absl::string_view source) {
  GardenerReader reader(source);
  reader.ExpectKind(shoot, "Shoot");
  const doc::Value& spec = reader.Map(shoot["spec"]);
  const std::optional<SemVer> kubernetes =
      reader.OptionalVersion(reader.Map(spec["kubernetes"])["version"]);
  std::vector<WorkerPool> pools;
  std::set<std::string> names;
  for (const doc::Value& worker :
       reader.List(reader.OpenMap(spec["provider"], {"workers"})["workers"])) {
    reader.OpenMap(worker, {"name", "machine", "updateStrategy", "cri", "kubernetes"});
    WorkerPool& pool = pools.emplace_back(ReadWorkerPool(worker, reader));
    pool.name = reader.UniqueText(worker, "name", names);
    if (!pool.kubelet) pool.kubelet = kubernetes;
  }
  if (pools.empty()) reader.Fail(shoot.place(), "the Shoot has no pools in spec.provider.workers");
  if (!reader.status().ok()) return reader.status();
  return pools;
}

const CapabilityDefinitions& ReservedCapabilities() {
  static const CapabilityDefinitions* const reserved = [] {
    auto* definitions = new CapabilityDefinitions();
    for (const PoolRequirement& row : kPoolRequirements) {
      definitions->push_back({row.capability, {row.otherwise, row.if_set}});
    }
    return definitions;
  }();
  return *reserved;
}

Capabilities RequirementsOf(const WorkerPool& pool) {
  Capabilities requirements;
  for (const PoolRequirement& row : kPoolRequirements) {
    requirements[row.capability].emplace_back(pool.*row.setting ? row.if_set : row.otherwise);
  }
  return requirements;
}

}  // namespace nodefit::matcher
