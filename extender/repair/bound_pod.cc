#include "extender/repair/bound_pod.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/pods/container_state.h"
#include "extender/decision/pods/workload.h"
#include "matcher/base/timestamp.h"
#include "matcher/infer/pod_facts.h"

namespace nodefit::repair {
namespace {

using decision::kHealthyAfter;
using doc::Value;
using lessons::Death;

// A runtime gives the epoch for a container that never started.
std::optional<absl::Time> RealTimeIn(const Value& value) {
  const std::optional<absl::Time> time = ParseTimestamp(value.text());
  return time > absl::UnixEpoch() ? time : std::nullopt;
}

int NumberIn(const Value& value, int fallback = 0) {
  return static_cast<int>(std::clamp<int64_t>(value.AsInteger().value_or(fallback), -1, 1 << 14));
}

bool Says(const Value& state, absl::string_view words) {
  return absl::StrContains(absl::AsciiStrToLower(state["message"].text()), words);
}

// A program that a probe stops may exit with any status.
absl::Duration EarliestKillByProbe(const Value& container) {
  absl::Duration earliest = absl::InfiniteDuration();
  for (const char* key : {"startupProbe", "livenessProbe"}) {
    const Value& probe = container[key];
    if (!probe.is_map()) continue;
    const int further = NumberIn(probe["failureThreshold"], 3) - 1;
    earliest =
        std::min(earliest, absl::Seconds(NumberIn(probe["initialDelaySeconds"]) +
                                         further * NumberIn(probe["periodSeconds"], 10) - 1));
  }
  return earliest;
}

absl::Duration LengthOf(const Value& ended) {
  const std::optional<absl::Time> began = RealTimeIn(ended["startedAt"]);
  const std::optional<absl::Time> finished = RealTimeIn(ended["finishedAt"]);
  return began && finished > began ? *finished - *began : absl::ZeroDuration();
}

Death DeathOf(const Value& ended, const Failure& failure, const Value& container) {
  constexpr int kBySignal = 128;
  if (ended["reason"].text() == "OOMKilled") return Death::kKilled;
  if (failure.status == kBySignal + SIGILL || ended["signal"].AsInteger() == SIGILL)
    return Death::kIllegalInstruction;
  if (Says(ended, "exec format error")) return Death::kWrongFormat;
  const bool is_killed = failure.status == kBySignal + SIGKILL ||
                         failure.status == kBySignal + SIGTERM ||
                         failure.lasted >= EarliestKillByProbe(container);
  return is_killed ? Death::kKilled : Death::kOther;
}

std::optional<Failure> FailureIn(const Value& status, const Value& container, bool should_end) {
  const Value& waiting = status["state"]["waiting"];
  const Value& present = status["state"]["terminated"];
  const Value& earlier = status["lastState"]["terminated"];
  const Value& ended = present.is_map() ? present : earlier;
  if (waiting["reason"].text() == "ErrImageNeverPull" || Says(waiting, "no match for platform") ||
      Says(waiting, "no matching manifest") || Says(waiting, "no image found in")) {
    return Failure{.death = Death::kNoImage, .count = 2};
  }
  if (!ended.is_map()) {
    if (!Says(waiting, "exec format error")) return std::nullopt;
    return Failure{.death = Death::kWrongFormat};
  }
  Failure failure{
      .status = NumberIn(ended["exitCode"]),
      .count = NumberIn(status["restartCount"]) + (waiting.is_map() || present.is_map() ? 1 : 0),
      .began = RealTimeIn(ended["startedAt"])
                   .value_or(RealTimeIn(ended["finishedAt"]).value_or(absl::InfiniteFuture())),
      .lasted = LengthOf(ended)};
  if (should_end && failure.status == 0) return std::nullopt;
  // The kubelet restarts a container at once the first time, and backs off only after that.
  failure.count = std::max(failure.count, waiting["reason"].text() == "CrashLoopBackOff" ? 2 : 1);
  if (LengthOf(earlier) >= kHealthyAfter) failure.count = 1;
  failure.death = DeathOf(ended, failure, container);
  return failure;
}

Container ContainerOf(const Value& pod, const decision::ContainerRef& ref) {
  const auto& [spec, status, is_init, state] = ref;
  Container container{
      .name = spec["name"].text(),
      .run = {pod["metadata"]["namespace"].text(), lessons::Run::HashOf(profile::Command::Of(spec)),
              spec["image"].text(), state.digest},
      .is_running = status["state"]["running"].is_map(),
      .restarts = NumberIn(status["restartCount"]),
      .healthy_at = state.healthy_at};
  if (container.run.ns.empty()) container.run.ns = "default";
  if (is_init) {
    container.role = spec["restartPolicy"].text() == "Always" ? Container::Role::kSidecar
                                                              : Container::Role::kInit;
  }
  container.is_ready = container.is_running && status["ready"].AsBool() == true;
  const std::string& policy = pod["spec"]["restartPolicy"].text();
  const bool should_end = container.role == Container::Role::kInit || policy == "Never" ||
                          policy == "OnFailure" || decision::HasEnded(pod);
  container.failure = FailureIn(status, spec, should_end);
  const Value& ended = status["state"]["terminated"];
  container.has_had_a_long_run =
      std::max(LengthOf(ended), LengthOf(status["lastState"]["terminated"])) >= kHealthyAfter;
  // A Pod that a node ends, as at its shutdown, may have been stopped at any point.
  const bool has_completed = ended.is_map() && !container.failure &&
                             (container.role == Container::Role::kInit ||
                              (policy != "Always" && pod["status"]["phase"].text() != "Failed"));
  if (has_completed) container.healthy_at = absl::InfinitePast();
  if (has_completed || container.is_running) {
    const Value& run = has_completed ? ended : status["state"]["running"];
    container.started = RealTimeIn(run["startedAt"]).value_or(absl::InfinitePast());
  }
  return container;
}

bool IsMountedWritable(const Value& spec, const std::string& volume) {
  for (const char* key : {"containers", "initContainers"}) {
    for (const Value& container : spec[key].items()) {
      for (const Value& mount : container["volumeMounts"].items()) {
        if (mount["name"].text() == volume && mount["readOnly"].AsBool() != true) return true;
      }
    }
  }
  return false;
}

void ReadVolumes(const Value& spec, BoundPod& pod) {
  for (const Value& volume : spec["volumes"].items()) {
    const std::string& name = volume["name"].text();
    if (volume["emptyDir"].is_map() || volume["ephemeral"].is_map() ||
        (volume["hostPath"].is_map() && IsMountedWritable(spec, name))) {
      pod.local_volume = name;
    }
    if (const Value& claim = volume["persistentVolumeClaim"]; claim.is_map())
      pod.claims.push_back(claim["claimName"].text());
  }
}

// The longest that the kubelet takes over that many failures in a row.
absl::Duration SpanOf(const Failure& failure) {
  constexpr absl::Duration kLatency = absl::Seconds(15);
  absl::Duration span;
  absl::Duration back_off = absl::Seconds(10);
  for (int i = 1; i < failure.count; ++i) {
    span += back_off + failure.lasted + kLatency;
    back_off = std::min(2 * back_off, absl::Minutes(5));
  }
  return span;
}

}  // namespace

bool Failure::is_at_start() const { return death != Death::kKilled && lasted < kHealthyAfter; }

const Failure* Container::FailureAt(absl::Time now) const {
  return failure && !(is_running && now >= started + kHealthyAfter) ? &*failure : nullptr;
}

Owner OwnerOf(const Value& object) {
  const Value& owner = decision::ControllerOf(object);
  return {owner["apiVersion"].text(), owner["kind"].text(), owner["name"].text(),
          owner["uid"].text()};
}

BoundPod BoundPod::From(const Value& object) {
  const Value& metadata = object["metadata"];
  BoundPod pod{.uid = metadata["uid"].text(),
               .resource_version = metadata["resourceVersion"].text(),
               .node = object["spec"]["nodeName"].text(),
               .owner = OwnerOf(object),
               .created = RealTimeIn(metadata["creationTimestamp"]).value_or(absl::InfinitePast()),
               .has_ended = decision::HasEnded(object),
               .is_being_deleted = !metadata["deletionTimestamp"].is_null()};
  // A file may have left it out.
  if (pod.uid.empty())
    pod.uid = absl::StrCat(metadata["namespace"].text(), "/", metadata["name"].text());
  if (!pod.owner.name.empty()) {
    pod.revision = absl::StrCat(pod.owner.kind, "/", pod.owner.name, "/", pod.owner.uid, "/",
                                metadata["labels"]["controller-revision-hash"].text());
  }
  pod.started = RealTimeIn(object["status"]["startTime"]).value_or(pod.created);
  for (const Value& condition : object["status"]["conditions"].items()) {
    if (condition["type"].text() == "ContainersReady" && condition["status"].text() == "False")
      pod.unready_since = RealTimeIn(condition["lastTransitionTime"]).value_or(pod.unready_since);
  }
  decision::ForEachContainer(object, [&](const decision::ContainerRef& ref) {
    if (pod.containers.size() == matcher::PodFacts::kMaxContainers) return;
    const Container& container = pod.containers.emplace_back(ContainerOf(object, ref));
    pod.started = std::min(pod.started, container.started);
    if (container.failure) pod.started = std::min(pod.started, container.failure->began);
  });
  ReadVolumes(object["spec"], pod);
  return pod;
}

void BoundPod::Select(doc::Selection& fields) {
  fields.Add(
      "metadata.name|namespace|uid|resourceVersion|creationTimestamp|deletionTimestamp|"
      "ownerReferences");
  fields.Add("metadata.labels.controller-revision-hash");
  fields.Add("spec.nodeName|restartPolicy");
  fields.Add("spec.volumes", {"emptyDir", "ephemeral", "hostPath", "persistentVolumeClaim"});
  fields.Add("spec.containers|initContainers.image|restartPolicy");
  fields.Add(
      "spec.containers|initContainers.startupProbe|livenessProbe."
      "initialDelaySeconds|periodSeconds|failureThreshold");
  fields.Add("spec.containers|initContainers.volumeMounts.name|readOnly");
  fields.Add("status.phase|startTime");
  fields.Add("status.containerStatuses|initContainerStatuses.restartCount");
  profile::Command::Select("spec.containers|initContainers", fields);
  decision::ContainerState::Select(fields);
}

bool BoundPod::WasNeverHealthy(absl::Time now) const {
  // More than this take the kubelet longer than a container takes to become healthy.
  constexpr int kQuickRestarts = 4;
  const auto counts_for_readiness = [](const Container& each) {
    return each.role != Container::Role::kInit;
  };
  const bool was_never_ready = std::ranges::count_if(containers, counts_for_readiness) == 1 &&
                               unready_since < started + kHealthyAfter;
  return std::ranges::all_of(containers, [&](const Container& each) {
    if (each.role != Container::Role::kApplication) return true;
    if (now >= each.healthy_at || each.has_had_a_long_run) return false;
    const bool shows_every_run =
        each.restarts == 0 && (!each.is_running || now < each.started + kHealthyAfter);
    return shows_every_run || was_never_ready ||
           (each.restarts <= kQuickRestarts && now < started + kHealthyAfter);
  });
}

absl::Time BoundPod::FailingSince(const Container& container, absl::Time now) const {
  if (WasNeverHealthy(now) || container.failure->began == absl::InfiniteFuture()) return started;
  return std::max(started, container.failure->began - SpanOf(*container.failure));
}

}  // namespace nodefit::repair
