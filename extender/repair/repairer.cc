#include "extender/repair/repairer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/status_macros.h"

namespace nodefit::repair {
namespace {

constexpr const char* kCrashedReason = "CrashedOnUnfitNode";
// The other replicas get this long to learn of a new lesson, since they may place the replacement.
constexpr absl::Duration kSettling = absl::Seconds(1);
// A crash that no need explains may be about to get its lesson.
constexpr absl::Duration kLearning = absl::Seconds(5);
// A pass that has made calls for this long leaves the rest to the next, which has newer facts.
constexpr absl::Duration kFactsHoldFor = absl::Seconds(1);

}  // namespace

Repairer::Repairer(const control::Context& context, PodWatch& pods, control::WriteLog& writes,
                   const std::string& ns)
    : Controller(context, {"repairer", 1, 10},
                 {&pods.changed(), &context.views.changed(), &context.images.changed(),
                  &context.slow_lane.changed()}),
      context_(context),
      pods_(pods),
      writes_(writes),
      ledger_map_(context.api, ns, kLedgerConfigMap, &context.queue.stopping()),
      calls_(context.api, context.queue.stopping()),
      workload_lane_(context.queue.AddLane({"workload_events", 1, 20})),
      evictions_(context.registry,
                 {"nodefit_evictions_total", "Evictions of Pods that crash on an unfit node."}, {},
                 "cannot evict a Pod"),
      crashes_(context.registry.counter(
          {"nodefit_node_crashes_total", "Pods whose crash nodefit has put down to their node."})),
      decider_(&context.slow_lane, matcher::VerdictCache::kSmallBytes) {
  for (const char* name : kOutcomeNames) {
    staying_[name] = &context.registry.gauge(
        {"nodefit_crashing_pods", "Pods that crash because of their node, by why they are there."},
        {{"outcome", name}});
  }
}

absl::Duration Repairer::Reconcile() {
  const absl::Time start = Now();
  if (start < next_pass_) return next_pass_ - start;
  const cluster::ViewPtr view = context_.views.Latest();
  if (!view->synced) return kIdle;
  std::vector<Diagnosis> diagnoses;
  const auto diagnose = [&](const Sightings& sightings, const FleetKinds& fleet) {
    images::ImageStore::Reader images(context_.images);
    Diagnoser diagnoser(*view, sightings, fleet, {decider_, eligibility_, images}, WallTime());
    for (const auto& [ns, pods] : sightings.crashed()) {
      for (const auto& [uid, crashed] : pods) {
        if (auto found = diagnoser.Diagnose(crashed)) diagnoses.push_back(*std::move(found));
      }
    }
    wake_at_ = diagnoser.next_change();
  };
  if (!pods_.Read(*view, /*even_so=*/!notes_.empty(), diagnose)) return kIdle;
  // However many Pods crash, that takes a twentieth of the time at most.
  next_pass_ = start + 20 * (Now() - start);

  PutInTurn(diagnoses);
  std::erase_if(told_until_, [&](const auto& each) { return start >= each.second; });
  std::map<std::string, Notes> earlier = std::exchange(notes_, {});
  std::map<std::string, double> counts;
  const absl::Time deadline = Now() + kFactsHoldFor;
  for (Diagnosis& diagnosis : diagnoses) {
    const BoundPod& bound = diagnosis.crashed->bound;
    Notes& notes = notes_[bound.uid] = std::move(earlier[bound.uid]);
    if (std::exchange(notes.cause, "of " + diagnosis.cause) != notes.cause)
      notes.since = WallTime();
    if (notes.is_evicted) continue;
    Outcome outcome = Treat(diagnosis, notes, *view);
    if (outcome == Outcome::kInquire && Now() < deadline)
      outcome = TryToEvict(diagnosis, notes, *view);
    if (outcome == Outcome::kInquire) WakeBy(WallTime());
    if (diagnosis.outcome && !Stays(outcome)) continue;
    if (!bound.has_ended && !notes.is_evicted) ++counts[NameOf(outcome)];
    if (!std::exchange(notes.is_counted, true)) crashes_.Increment();
    if (!Stays(outcome)) {
      Tell(diagnosis, kCrashedReason, diagnosis.cause, diagnosis.text);
      continue;
    }
    Tell(diagnosis, kCrashedReason, diagnosis.cause + NameOf(outcome),
         absl::StrCat(diagnosis.text, " The Pod stays, because ", WhyItStays(outcome),
                      outcome == notes.outcome_of_calls ? notes.detail : "", "."));
  }
  for (const auto& [name, gauge] : staying_) gauge->Set(counts[name]);
  return wake_at_ - WallTime();
}

// Namespaces take turns, so that one which forges crashes cannot use the limit up.
void Repairer::PutInTurn(std::vector<Diagnosis>& diagnoses) const {
  std::map<std::string, size_t> used;
  for (const Eviction& each : ledger_.entries) {
    if (WallTime() < each.time + absl::Minutes(10)) ++used[each.ns];
  }
  std::map<const CrashedPod*, size_t> turns;
  for (const Diagnosis& each : diagnoses) turns[each.crashed.get()] = used[each.crashed->pod.ns]++;
  std::ranges::stable_sort(diagnoses, {},
                           [&](const Diagnosis& each) { return turns[each.crashed.get()]; });
}

// Makes no call. kInquire says that it is time for some.
Outcome Repairer::Treat(Diagnosis& diagnosis, Notes& notes, const cluster::View& view) {
  const absl::Time now = WallTime();
  const auto is_before = [&](absl::Time time) {
    if (now < time) WakeBy(time);
    return now < time;
  };
  if (diagnosis.outcome)
    return is_before(notes.since + kLearning) ? Outcome::kWait : *diagnosis.outcome;
  const Ruling ruling = Decide(diagnosis.crash, ledger_, view.config->repair, now);
  WakeBy(ruling.retry_at);
  if (ruling.outcome != Outcome::kInquire) return ruling.outcome;
  if (is_before(notes.next_call)) return notes.outcome_of_calls.value_or(Outcome::kWait);
  return is_before(notes.since + kSettling) ? Outcome::kWait : Outcome::kInquire;
}

Outcome Repairer::TryToEvict(Diagnosis& diagnosis, Notes& notes, const cluster::View& view) {
  const CrashedPod& crashed = *diagnosis.crashed;
  const std::string name = crashed.pod.ns + "/" + crashed.pod.name;
  const auto set_back = [&](Outcome outcome, const absl::Status& cause) {
    const bool is_conflict = kube::ResultOf(cause) == kube::WriteResult::kConflict;
    if (is_conflict && outcome != Outcome::kCannotTell) outcome = Outcome::kWait;
    notes.outcome_of_calls = outcome;
    notes.detail = cause.ok() ? "" : absl::StrCat(": ", cause.message());
    notes.setbacks = std::min(notes.setbacks + 1, 100);
    notes.next_call =
        WallTime() + Backoff(notes.setbacks,
                             Stays(outcome) ? absl::Seconds(5) : absl::Milliseconds(200),
                             absl::Minutes(5));
    WakeBy(notes.next_call);
    return outcome;
  };
  const absl::StatusOr<Inquiry> inquiry = calls_.Inquire(diagnosis, view);
  diagnosis.crash.inquiry = inquiry.value_or(Inquiry{.failed = true});
  const Outcome outcome = Decide(diagnosis.crash, ledger_, view.config->repair, WallTime()).outcome;
  if (outcome != Outcome::kEvict) return set_back(outcome, inquiry.status());
  // A budget that refuses must not use up the turns of other Pods.
  if (const absl::Status allowed = calls_.Evict(crashed, /*dry_run=*/true); !allowed.ok())
    return set_back(Outcome::kRefused, allowed);

  const absl::StatusOr<Ruling> ruling = EnterInLedger(diagnosis.crash, *view.config);
  if (absl::IsAborted(ruling.status())) return set_back(Outcome::kWait, ruling.status());
  if (!ruling.ok()) return set_back(Outcome::kCannotTell, ruling.status());
  WakeBy(ruling->retry_at);
  if (ruling->outcome != Outcome::kEvict) return ruling->outcome;
  const absl::Status status = calls_.Evict(crashed, /*dry_run=*/false);
  if (evictions_.Note(status, name) != kube::WriteResult::kWritten)
    return set_back(Outcome::kRefused, status);
  notes.is_evicted = true;
  Log(LogLevel::kInfo, "evicted a Pod", {{"pod", name}, {"reason", diagnosis.text}});
  Tell(diagnosis, "EvictedFromUnfitNode", crashed.bound.uid,
       absl::StrCat("nodefit has evicted the Pod, so that it is replaced on a node that fits. ",
                    diagnosis.text));
  return Outcome::kEvict;
}

absl::StatusOr<Ruling> Repairer::EnterInLedger(const Case& crash, const config::Config& config) {
  const absl::StatusOr<doc::Value> object = ledger_map_.Get();
  const absl::StatusOr<Ledger> read =
      object.ok() ? Ledger::FromData((*object)["data"]) : object.status();
  if (!read.ok()) {
    const absl::Status status = object.ok() ? ledger_map_.Named(read.status()) : read.status();
    writes_.Note(status, ledger_map_.name());
    return status;
  }
  ledger_ = *read;
  Ruling ruling = Decide(crash, ledger_, config.repair, WallTime());
  if (!ruling.entry) return ruling;
  Ledger next = ledger_;
  next.Add(*ruling.entry);
  const absl::Status status = ledger_map_.Put(*object, next.AsData());
  writes_.Note(status, ledger_map_.name());
  NODEFIT_RETURN_IF_ERROR(status);
  ledger_ = std::move(next);
  if (WallTime() >= ruling.entry->time + kEntryHoldsFor / 2)
    return absl::AbortedError("the ledger took too long to write");
  return ruling;
}

void Repairer::Tell(const Diagnosis& diagnosis, const char* reason, const std::string& subject,
                    const std::string& message) {
  const CrashedPod& crashed = *diagnosis.crashed;
  const auto is_news_to = [&](const std::string& uid) {
    return told_until_
        .try_emplace(absl::StrCat(uid, reason, IdOf(subject)), Now() + absl::Minutes(30))
        .second;
  };
  if (is_news_to(crashed.bound.uid)) context_.events.Warn(crashed.pod, {reason, subject, message});
  const std::string& owner = crashed.bound.owner.uid;
  if (owner.empty() || !is_news_to(owner)) return;
  context_.queue.Add(
      workload_lane_, absl::StrCat(owner, reason, subject), [=, this, kept = diagnosis.crashed] {
        const Owner workload = calls_.WorkloadOf(*kept);
        context_.events.WarnObject(
            {workload.api_version, workload.kind, kept->pod.ns, workload.name, workload.uid},
            {reason, subject, absl::StrCat("Pod ", kept->pod.name, ": ", message)});
        return control::WorkQueue::kDone;
      });
}

}  // namespace nodefit::repair
