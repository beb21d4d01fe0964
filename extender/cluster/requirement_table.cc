#include "extender/cluster/requirement_table.h"

#include <algorithm>
#include <utility>

#include "extender/io/metrics/limits.h"
#include "extender/io/system/log.h"

namespace nodefit::cluster {
namespace {

using Allowance = RequirementLimits::Allowance;
using RecordPtr = RequirementTable::RecordPtr;

// Records of the same second stay in order of name.
std::vector<RecordPtr*> OldestFirst(std::map<std::string, RecordPtr>& records) {
  std::vector<RecordPtr*> ordered;
  ordered.reserve(records.size());
  for (auto& [name, record] : records) ordered.push_back(&record);
  std::stable_sort(ordered.begin(), ordered.end(), [](const RecordPtr* a, const RecordPtr* b) {
    return (*a)->object.created < (*b)->object.created;
  });
  return ordered;
}

}  // namespace

RequirementTable::RequirementTable(metrics::Registry& registry, RequirementLimits limits)
    : left_out_(metrics::LimitsReached(registry, "requirements")),
      in_force_(std::make_shared<matcher::RequirementSet>()),
      room_(std::make_shared<RequirementRoom>(limits)) {
  registry.AddCollector([this](const metrics::Registry::Report& report) { ReportCounts(report); });
}

void RequirementTable::Put(RequirementObject object) {
  const MutexLock lock(mutex_);
  Scope& scope = scopes_[object.name.ns];
  RecordPtr& stored = scope.records[object.name.name];
  // Objects from files may have no uid, and then the last copy counts.
  const bool is_update = stored != nullptr && !object.uid.empty() &&
                         stored->object.uid == object.uid &&
                         stored->object.generation <= object.generation;
  if (is_update && stored->object.form.requirement != nullptr &&
      (object.problem.empty() ? stored->object.form.generation == object.generation
                              : stored->object.form.generation >= object.form.generation)) {
    object.form = stored->object.form;
  }
  if (!object.problem.empty() && (!is_update || stored->object.problem != object.problem)) {
    Log(LogLevel::kWarning,
        object.form.requirement != nullptr
            ? "a requirement is invalid, and its last valid form stays in force"
            : "a requirement is invalid, and is ignored",
        {{"object", object.name.ToString()}, {"error", object.problem}});
  }
  const Allowance size = Allowance::For(object.form.requirement.get());
  std::string left_out = is_update && size.objects != 0 ? stored->left_out : "";
  stored = std::make_shared<const Record>(Record{std::move(object), size, std::move(left_out)});
  scope.changed = true;
  ++version_;
  changed_.Send();
  // A long list must not pile up in memory before the limits are applied.
  constexpr size_t kMaxUnsettledBytes = size_t{8} << 20;
  unsettled_bytes_ += size.bytes;
  if (unsettled_bytes_ > kMaxUnsettledBytes) Settle();
}

void RequirementTable::Remove(const matcher::RequirementName& name) {
  const MutexLock lock(mutex_);
  const auto scope = scopes_.find(name.ns);
  if (scope == scopes_.end() || scope->second.records.erase(name.name) == 0) return;
  scope->second.changed = true;
  ++version_;
  changed_.Send();
}

void RequirementTable::KeepOnly(bool cluster_wide,
                                const std::set<matcher::RequirementName>& names) {
  const auto vanished = [&](const auto& each) { return !names.contains(each.second->object.name); };
  const MutexLock lock(mutex_);
  for (auto& [ns, scope] : scopes_) {
    if (ns.empty() != cluster_wide || std::erase_if(scope.records, vanished) == 0) continue;
    scope.changed = true;
    ++version_;
    changed_.Send();
  }
}

void RequirementTable::Measure() {
  std::shared_ptr<RequirementRoom> next;
  for (auto& [ns, scope] : scopes_) {
    if (!scope.changed) continue;
    std::vector<RequirementRoom::Occupant> occupants;
    for (const RecordPtr* record : OldestFirst(scope.records)) {
      occupants.push_back({(*record)->object.name.name, (*record)->size});
    }
    if (room_->Has(ns, occupants)) continue;
    if (next == nullptr) next = std::make_shared<RequirementRoom>(*room_);
    next->Replace(ns, std::move(occupants));
  }
  if (next != nullptr) room_ = std::move(next);
}

bool RequirementTable::Admit(Scope& scope, const Allowance& allowance) {
  std::vector<matcher::RequirementPtr> in_force;
  Allowance left = allowance;
  scope.has_room_for_left_out = false;
  for (RecordPtr* slot : OldestFirst(scope.records)) {
    const Record& record = **slot;
    if (record.size.objects == 0) continue;
    const std::string limit = allowance.Take(record.size, left);
    const bool has_spec = record.object.form.requirement != nullptr;
    if (limit.empty() && !has_spec) {
      scope.has_room_for_left_out = true;
      continue;
    }
    if (limit.empty()) in_force.push_back(record.object.form.requirement);
    if (limit == record.left_out && has_spec == limit.empty()) continue;
    if (record.left_out.empty()) {
      left_out_.Increment();
      Log(LogLevel::kWarning, "a requirement is past a limit, and is ignored",
          {{"object", record.object.name.ToString()}, {"limit", limit}});
    }
    Record changed = record;
    changed.left_out = limit;
    if (!limit.empty()) {
      changed.object.form.requirement = nullptr;
      std::string().swap(changed.object.form.json);  // Unlike clear(), this frees it.
    }
    *slot = std::make_shared<const Record>(std::move(changed));
  }
  return std::exchange(scope.in_force, in_force) != in_force;
}

void RequirementTable::Settle() {
  if (std::exchange(settled_version_, version_) == version_) return;
  unsettled_bytes_ = 0;
  Measure();
  const size_t share = room_->FairShare();
  std::shared_ptr<matcher::RequirementSet> next;
  for (auto& [ns, scope] : scopes_) {
    const Allowance allowance = room_->AllowanceOf(ns, share);
    if (!std::exchange(scope.changed, false) && scope.granted_bytes == allowance.bytes) continue;
    scope.granted_bytes = allowance.bytes;
    if (!Admit(scope, allowance)) continue;
    if (next == nullptr) next = std::make_shared<matcher::RequirementSet>(*in_force_);
    next->Replace(ns, scope.in_force);
  }
  std::erase_if(scopes_, [](const auto& each) { return each.second.records.empty(); });
  if (next != nullptr) in_force_ = std::move(next);
}

std::shared_ptr<const matcher::RequirementSet> RequirementTable::InForce() {
  const MutexLock lock(mutex_);
  Settle();
  return in_force_;
}

std::shared_ptr<const RequirementRoom> RequirementTable::Room() {
  const MutexLock lock(mutex_);
  Settle();
  return room_;
}

bool RequirementTable::WantsList(bool cluster_wide) {
  const MutexLock lock(mutex_);
  Settle();
  return std::any_of(scopes_.begin(), scopes_.end(), [cluster_wide](const auto& each) {
    return each.first.empty() == cluster_wide && each.second.has_room_for_left_out;
  });
}

std::vector<RecordPtr> RequirementTable::Records() {
  const MutexLock lock(mutex_);
  Settle();
  std::vector<RecordPtr> records;
  for (const auto& [ns, scope] : scopes_) {
    for (const auto& [name, record] : scope.records) records.push_back(record);
  }
  return records;
}

RecordPtr RequirementTable::Find(const matcher::RequirementName& name) {
  const MutexLock lock(mutex_);
  Settle();
  const auto scope = scopes_.find(name.ns);
  if (scope == scopes_.end()) return nullptr;
  const auto record = scope->second.records.find(name.name);
  return record != scope->second.records.end() ? record->second : nullptr;
}

uint64_t RequirementTable::version() {
  const MutexLock lock(mutex_);
  return version_;
}

void RequirementTable::ReportCounts(const metrics::Registry::Report& report) {
  std::map<std::string, double> counts = {{"valid", 0}, {"invalid", 0}, {"over_limit", 0}};
  for (const RecordPtr& record : Records()) {
    const char* state = record->object.problem.empty() ? "valid" : "invalid";
    ++counts[record->left_out.empty() ? state : "over_limit"];
  }
  for (const auto& [state, count] : counts) {
    report({"nodefit_requirements", "ImageRequirements and ClusterImageRequirements, by state."},
           {{"state", state}}, count);
  }
}

}  // namespace nodefit::cluster
