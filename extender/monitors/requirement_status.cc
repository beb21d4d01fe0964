#include "extender/monitors/requirement_status.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "extender/io/http_client/url.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/timestamp.h"
#include "matcher/index/verdicts.h"

namespace nodefit::monitors {
namespace {

using cluster::RequirementStatus;
using RequirementRecord = cluster::RequirementTable::Record;

constexpr metrics::Family kStatusWrites = {"nodefit_requirement_status_writes_total",
                                           "Writes of a requirement's status, by result."};

// Such an object may have changed since, or be gone.
bool IsOnlySaved(const RequirementRecord& record) { return record.object.resource_version.empty(); }

// The status that the object should have, with the count and the time as they are stored.
RequirementStatus VerdictOn(const RequirementRecord& record) {
  const cluster::RequirementObject& object = record.object;
  const cluster::ValidForm& form = object.form;
  RequirementStatus status = object.status;
  status.observed_generation = object.generation;
  if (form.requirement != nullptr) {
    status.last_valid_generation = form.FitsInStatus() ? form.generation : 0;
  }
  if (!object.problem.empty()) {
    status.reason = "Invalid";
    status.message =
        form.requirement != nullptr
            ? absl::StrCat(object.problem, "; generation ", form.generation, " stays in force")
            : absl::StrCat(object.problem, "; the object is ignored");
  } else if (!record.left_out.empty()) {
    status.reason = "OverLimit";
    status.message = absl::StrCat(object.name.cluster_wide() ? "the cluster" : "the namespace",
                                  " is past ", record.left_out, "; the object is ignored");
  } else {
    status.reason = "Valid";
    status.message = "the object is in force";
  }
  return status;
}

doc::Value StatusPatch(const RequirementRecord& record, const RequirementStatus& status,
                       absl::Time now) {
  using doc::Value;
  const RequirementStatus& stored = record.object.status;
  const bool valid = status.reason == "Valid";
  const bool turns = stored.transition_time.empty() || valid != (stored.reason == "Valid");
  const Value condition =
      Value::Map()
          .SetText("type", "Valid")
          .SetText("status", valid ? "True" : "False")
          .SetText("reason", status.reason)
          .SetText("message", status.message)
          .Set("observedGeneration", Value::Integer(status.observed_generation))
          .SetText("lastTransitionTime", turns ? Timestamp(now) : stored.transition_time);
  // In a merge patch, null removes a member.
  Value patch = Value::Map()
                    .Set("conditions", Value::List().Append(condition))
                    .Set("observedGeneration", Value::Integer(status.observed_generation))
                    .Set("fittingNodes",
                         status.fitting_nodes ? Value::Integer(*status.fitting_nodes) : Value());
  if (status.last_valid_generation == 0) {
    patch.Set("lastValid", Value());
  } else if (status.last_valid_generation != stored.last_valid_generation) {
    patch.Set("lastValid", Value::Map()
                               .Set("generation", Value::Integer(status.last_valid_generation))
                               .SetText("spec", record.object.form.json));
  }
  const Value metadata = Value::Map().SetText("resourceVersion", record.object.resource_version);
  return Value::Map().Set("metadata", metadata).Set("status", std::move(patch));
}

std::string StatusPath(const matcher::RequirementName& name) {
  const std::string collection =
      name.cluster_wide()
          ? cluster::kClusterRequirementsResource
          : absl::StrCat("namespaces/", net::Escape(name.ns), "/", cluster::kRequirementsResource);
  return absl::StrCat(cluster::kRequirementsApiPath, "/", collection, "/", net::Escape(name.name),
                      "/status");
}

// Has namespaces take turns, so that one with many objects does not keep the others waiting.
// REQUIRES: `names` are sorted.
std::deque<matcher::RequirementName> InTurns(const std::vector<matcher::RequirementName>& names) {
  std::vector<std::pair<size_t, size_t>> turns_and_positions;
  for (size_t i = 0, turn = 0; i < names.size(); ++i) {
    turn = i != 0 && names[i].ns == names[i - 1].ns ? turn + 1 : 0;
    turns_and_positions.emplace_back(turn, i);
  }
  std::sort(turns_and_positions.begin(), turns_and_positions.end());
  std::deque<matcher::RequirementName> ordered;
  for (const auto& [turn, position] : turns_and_positions) ordered.push_back(names[position]);
  return ordered;
}

}  // namespace

RequirementStatusWriter::RequirementStatusWriter(const control::Context& context,
                                                 cluster::RequirementTable& table)
    : Controller(context, {"requirement_status", 1, 20},
                 {&context.views.changed(), &table.changed()}),
      context_(context),
      table_(table),
      writes_(context.registry, kStatusWrites, {}, "cannot write a requirement's status") {}

absl::Duration RequirementStatusWriter::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  if (!view->synced) return kIdle;
  if (Now() < next_turn_) return next_turn_ - Now();
  const absl::Time next_plan = Plan(Now(), *view->index);
  if (stale_verdicts_.empty() && rest_of_pass_.empty()) return next_plan - Now();
  const absl::Duration rest = TakeTurn(*view->index);
  next_turn_ = Now() + rest;
  return rest;
}

absl::Duration RequirementStatusWriter::TakeTurn(const matcher::Snapshot& index) {
  constexpr absl::Duration kRestAfterVerdict = absl::Milliseconds(50);
  constexpr absl::Duration kRestAfterCount = absl::Milliseconds(200);
  constexpr absl::Duration kLongestTurn = absl::Milliseconds(20);
  const absl::Time start = Now();
  for (auto* names : {&stale_verdicts_, &rest_of_pass_}) {
    while (!names->empty() && Now() - start < kLongestTurn) {
      const bool called = Correct(names->front(), index);
      names->pop_front();
      if (called) return names == &stale_verdicts_ ? kRestAfterVerdict : kRestAfterCount;
    }
  }
  // After a costly count it rests longer, so that scheduling keeps the processor.
  return std::min(10 * (Now() - start), absl::Seconds(2));
}

absl::Time RequirementStatusWriter::Plan(absl::Time now, const matcher::Snapshot& index) {
  constexpr absl::Duration kPassInterval = absl::Seconds(5);
  const uint64_t version = table_.version();
  // Each write changes the table too, which is no reason to go through all of it every time.
  const bool look_for_stale =
      version != planned_version_ &&
      now - planned_at_ >= (stale_verdicts_.empty() ? absl::ZeroDuration() : absl::Seconds(1));
  const bool wants_pass =
      some_status_is_wrong_ || passed_versions_ != std::pair(version, index.version());
  const bool begin_pass = wants_pass && rest_of_pass_.empty() && now >= next_pass_;
  const absl::Time next_plan = wants_pass && !begin_pass ? next_pass_ : absl::InfiniteFuture();
  if (!look_for_stale && !begin_pass) return next_plan;

  std::vector<matcher::RequirementName> all;
  std::vector<matcher::RequirementName> stale;
  for (const cluster::RequirementTable::RecordPtr& record : table_.Records()) {
    if (IsOnlySaved(*record)) continue;
    if (begin_pass) all.push_back(record->object.name);
    if (VerdictOn(*record) != record->object.status) stale.push_back(record->object.name);
  }
  stale_verdicts_ = InTurns(stale);
  planned_version_ = version;
  planned_at_ = now;
  if (!begin_pass) return next_plan;
  passed_versions_ = {version, index.version()};
  some_status_is_wrong_ = false;
  rest_of_pass_ = InTurns(all);
  next_pass_ = now + kPassInterval;
  std::erase_if(histories_, [&all](const auto& each) {
    return !std::binary_search(all.begin(), all.end(), each.first);
  });
  return next_plan;
}

bool RequirementStatusWriter::Correct(const matcher::RequirementName& name,
                                      const matcher::Snapshot& index) {
  constexpr absl::Duration kYieldFor = absl::Minutes(10);
  const cluster::RequirementTable::RecordPtr record = table_.Find(name);
  if (record == nullptr || IsOnlySaved(*record)) return false;
  const cluster::RequirementObject& object = record->object;
  History& history = histories_[name];
  if (history.uid != object.uid) history = {.uid = object.uid};
  const absl::Time now = Now();
  some_status_is_wrong_ |= history.failures != 0;
  if (history.replaced_version == object.resource_version || now < history.retry_at) return false;

  RequirementStatus status = VerdictOn(*record);
  status.fitting_nodes = std::nullopt;
  if (object.form.requirement != nullptr) {
    status.fitting_nodes = CountFitting(*object.form.requirement, index);
  }
  const bool is_right = status == object.status;
  status.transition_time.clear();  // It is no part of an opinion.
  if (is_right) {
    history = {.uid = object.uid, .opinion = std::move(status)};
    return false;
  }
  some_status_is_wrong_ = true;
  if (status == history.opinion) {
    history.overruled_at = std::min(history.overruled_at, now);
    if (now - history.overruled_at < kYieldFor) return false;
  }
  WarnIfNewlyIgnored(*record);
  Write(*record, status, history);
  return true;
}

void RequirementStatusWriter::WarnIfNewlyIgnored(const Record& record) {
  const cluster::RequirementObject& object = record.object;
  const RequirementStatus verdict = VerdictOn(record);
  if (verdict.reason == "Valid" || verdict == object.status) return;
  // The stored time tells one spell from the next, and is the same in every replica.
  context_.events.WarnObject(
      {std::string(matcher::kRequirementApiVersion), std::string(cluster::KindOf(object.name)),
       object.name.ns, object.name.name, object.uid},
      {"Requirement" + verdict.reason,
       absl::StrCat(object.generation, " ", object.status.transition_time), verdict.message});
}

std::optional<int64_t> RequirementStatusWriter::CountFitting(
    const matcher::Requirement& requirement, const matcher::Snapshot& index) {
  constexpr int64_t kMaxSteps = 50'000'000;
  constexpr size_t kMaxCounts = 20'000;
  if (requirement.compatibilities == nullptr) return index.node_count();
  if (std::exchange(counted_version_, index.version()) != index.version() ||
      counts_.size() >= kMaxCounts) {
    counts_.clear();
  }
  const matcher::CheckPtr check = requirement.NeedFor("", {}).check;
  const auto [count, is_new] = counts_.try_emplace(check->Key());
  if (is_new) {
    matcher::VerdictTable table;
    table.Update(*check, index, kMaxSteps);
    if (table.complete()) count->second = matcher::Count(table.fits());
  }
  return count->second;
}

void RequirementStatusWriter::Write(const Record& record, const RequirementStatus& status,
                                    History& history) {
  const cluster::RequirementObject& object = record.object;
  kube::Call call =
      kube::MergePatch(StatusPath(object.name), StatusPatch(record, status, WallTime()));
  call.timeout = absl::Seconds(5);
  call.cancelled = &context_.queue.stopping();
  const kube::WriteResult result =
      writes_.Note(context_.api.Do(call).status(), object.name.ToString());
  if (result == kube::WriteResult::kWritten) {
    history = {.uid = object.uid, .opinion = status, .replaced_version = object.resource_version};
  } else if (result == kube::WriteResult::kConflict) {
    history.replaced_version = object.resource_version;
  } else {
    history.failures = std::min(history.failures + 1, 100);
    history.retry_at = Now() + Backoff(history.failures, absl::Seconds(1), absl::Minutes(5));
  }
}

}  // namespace nodefit::monitors
