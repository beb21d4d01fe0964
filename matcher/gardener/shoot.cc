#include "matcher/gardener/shoot.h"

#include <array>

#include "absl/strings/str_cat.h"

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
    {kBootType, &WorkerPool::secure_boot, "secure", "standard"},
}};

// One level off, a setting would be passed over like any key that is not read.
void RefuseMisplacedSettings(const doc::Value& worker, GardenerReader& reader) {
  const doc::Value& machine = worker["machine"];
  const std::initializer_list<std::pair<const char*, absl::string_view>> homes = {
      {"updateStrategy", "the pool"}, {"cri", "the pool"},       {"kubernetes", "the pool"},
      {"image", "machine"},           {"secureBoot", "machine"}, {"architecture", "machine"},
      {"version", "machine.image"}};
  for (const auto& [level, map] : {std::pair("the pool", &worker), std::pair("machine", &machine),
                                   std::pair("machine.image", &machine["image"])}) {
    for (const auto& [key, home] : homes) {
      const doc::Value* stray = map->Find(key);
      if (stray == nullptr || home == level) continue;
      reader.Fail(stray->key_place(), absl::StrCat(key, " belongs in ", home, ", not in ", level));
    }
  }
}

WorkerPool ReadWorkerPool(const doc::Value& worker, GardenerReader& reader) {
  const doc::Value& machine =
      reader.OpenMap(worker["machine"], {"type", "image", "architecture", "secureBoot"});
  const doc::Value& image = reader.OpenMap(machine["image"], {"name", "version"});
  if (machine.is_null()) reader.Fail(worker.place(), "machine is required");
  RefuseMisplacedSettings(worker, reader);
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
