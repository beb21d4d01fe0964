#include "extender/examiner/agenda.h"

#include <algorithm>
#include <numeric>

namespace nodefit::examiner {
namespace {

constexpr absl::Duration kVisitEvery = absl::Hours(6);
// However fast its Pods change, a subject that nobody waits for gets no more visits than this.
constexpr absl::Duration kShortestRest = absl::Seconds(1);
constexpr size_t kMaxFailuresKept = 1000;

size_t IndexOfQueue(Agenda::Queue queue) { return static_cast<size_t>(queue); }

}  // namespace

void Agenda::SetCircumstances(const Circumstances& circumstances, absl::Time now) {
  if (circumstances == circumstances_) return;
  circumstances_ = circumstances;
  constexpr double kBurst = 10;
  pace_ = TokenBucket(circumstances.config->examiner.per_minute / 60, kBurst);
  for (auto each = subjects_.begin(); each != subjects_.end(); ++each) {
    each->second.is_urgent |=
        circumstances.mixed && std::ranges::any_of(each->second.pods, [](const PodRecord* pod) {
          return pod->node.empty();
        });
    MakeDue(each, now, now);
  }
}

std::optional<Agenda::Container> Agenda::Attach(const decision::Pod& pod,
                                                const matcher::ContainerFacts& facts,
                                                bool& is_new_command) {
  const Subjects::iterator subject =
      subjects_.try_emplace({pod.ns, facts.image, pod.pull_secrets}).first;
  if (auto left = left_after_failure_.extract(subject->first))
    subject->second.known = std::move(left.mapped());
  auto& commands = subject->second.commands;
  auto command = commands.find(facts.run);
  is_new_command = command == commands.end();
  if (is_new_command) {
    if (command_bytes_ + facts.run.bytes() > kMaxCommandBytes * (pod.node_name.empty() ? 2 : 1)) {
      DropIfUnused(subject);
      return std::nullopt;
    }
    command = commands.emplace(std::make_shared<const profile::Command>(facts.run), 0).first;
    command_bytes_ += facts.run.bytes();
  }
  ++command->second;
  return Container{subject, command->first.get()};
}

void Agenda::Detach(const Container& container) {
  auto& commands = container.subject->second.commands;
  const auto command = commands.find(*container.command);
  if (--command->second != 0) return;
  command_bytes_ -= container.command->bytes();
  commands.erase(command);
  DropIfUnused(container.subject);
}

void Agenda::DropIfUnused(Subjects::iterator subject) {
  const Subject& state = subject->second;
  if (!state.commands.empty() || state.running) return;
  timers_.erase({state.due, &subject->first});
  if (state.queued) --lengths_[IndexOfQueue(*state.queued)];
  if (state.known.read_failures != 0) {
    if (left_after_failure_.size() == kMaxFailuresKept)
      left_after_failure_.erase(left_after_failure_.begin());
    left_after_failure_.emplace(subject->first, state.known);
  }
  subjects_.erase(subject);
}

bool Agenda::Put(const decision::Pod& pod, const std::vector<decision::ContainerState>& states,
                 absl::Time now) {
  std::unique_ptr<PodRecord>& record = pods_[pod.uid];
  const bool is_new_pod = record == nullptr;
  if (is_new_pod) record = std::make_unique<PodRecord>();
  if (pod.node_name.empty() && !record->node.empty()) return true;
  record->node = pod.node_name;
  record->last_put = ++puts_;
  const std::vector<Container> before = std::exchange(record->containers, {});
  for (const Container& each : before) each.subject->second.pods.erase(record.get());
  bool had_room = true;
  for (size_t i = 0; i < pod.facts.containers.size(); ++i) {
    const matcher::ContainerFacts& facts = pod.facts.containers[i];
    if (std::ranges::count(pod.local_images, facts.image) != 0 ||
        facts.run.bytes() > profile::Command::kMaxBytes) {
      continue;
    }
    bool is_new_command = false;
    std::optional<Container> container = Attach(pod, facts, is_new_command);
    had_room &= container.has_value();
    if (!container) continue;
    container->state = states[i];
    Subject& subject = container->subject->second;
    subject.pods.insert(record.get());
    const auto was = [&](auto holds) {
      return std::ranges::any_of(before, [&](const Container& each) {
        return each.command == container->command && holds(each.state);
      });
    };
    const bool has_just_crashed =
        states[i].crashes && !was([](const auto& state) { return state.crashes; });
    subject.has_new_pod |= is_new_pod;
    subject.is_urgent |=
        has_just_crashed || (is_new_pod && pod.node_name.empty() && circumstances_.mixed);
    if (is_new_command || has_just_crashed) {
      MakeDue(container->subject, now, now);
    } else if (is_new_pod) {
      MakeDue(container->subject,
              subject.tag_checked + circumstances_.config->lookups.tags_trusted_for, now);
    }
    if (subject.known.has_hints && !was([&](const auto& state) { return state == states[i]; }))
      MakeDue(container->subject, states[i].healthy_at, now);
    record->containers.push_back(*std::move(container));
  }
  for (const Container& each : before) Detach(each);
  return had_room;
}

void Agenda::Remove(const std::string& uid, Watch watch) {
  const auto found = pods_.find(uid);
  if (found == pods_.end() || (watch == Watch::kPending) != found->second->node.empty()) return;
  for (const Container& each : found->second->containers)
    each.subject->second.pods.erase(found->second.get());
  for (const Container& each : found->second->containers) Detach(each);
  pods_.erase(found);
}

void Agenda::EndList(Watch watch) {
  std::vector<std::string> gone;
  for (const auto& [uid, record] : pods_) {
    if (record->last_put <= list_began_[static_cast<size_t>(watch)]) gone.push_back(uid);
  }
  for (const std::string& uid : gone) Remove(uid, watch);
}

void Agenda::MakeDue(Subjects::iterator subject, absl::Time when, absl::Time now) {
  Subject& state = subject->second;
  if (state.queued) return Enqueue(subject, now);
  if (!state.is_urgent && state.was_visited) when = std::max(when, state.started + kShortestRest);
  if (when >= state.due) return;
  timers_.erase({state.due, &subject->first});
  state.due = when;
  if (!state.running) timers_.emplace(when, &subject->first);
}

void Agenda::Enqueue(Subjects::iterator subject, absl::Time now) {
  Subject& state = subject->second;
  Queue queue = state.is_urgent ? Queue::kUrgent : Queue::kBackground;
  if (state.is_large && !state.is_urgent) queue = Queue::kLarge;
  if (state.queued == queue) return;
  if (state.queued) --lengths_[IndexOfQueue(*state.queued)];
  ++lengths_[IndexOfQueue(queue)];
  state.queued = queue;
  state.queued_since = now;
  queues_[IndexOfQueue(queue)].Push(subject->first.ns, subject->first);
}

std::optional<Agenda::Subjects::iterator> Agenda::Pop(Queue queue) {
  // One worker is left to the other namespaces, in case this one's registry hangs.
  const auto may_go = [this](const std::string& ns) {
    const auto found = running_in_.find(ns);
    return found == running_in_.end() || found->second < kWorkers - 1;
  };
  while (const std::optional<SubjectName> name = queues_[IndexOfQueue(queue)].Pop(may_go)) {
    const auto subject = subjects_.find(*name);
    if (subject != subjects_.end() && subject->second.queued == queue) return subject;
  }
  return std::nullopt;
}

std::optional<Job> Agenda::Take(absl::Time now, bool may_read_large, absl::Time& wake_at) {
  for (; !timers_.empty() && timers_.begin()->first <= now; timers_.erase(timers_.begin())) {
    const Subjects::iterator subject = subjects_.find(*timers_.begin()->second);
    subject->second.due = absl::InfiniteFuture();
    Enqueue(subject, now);
  }
  if (!timers_.empty()) wake_at = std::min(wake_at, timers_.begin()->first);
  if (std::accumulate(running_.begin(), running_.end(), size_t{0}) == kWorkers) return std::nullopt;
  using enum Queue;
  if (const auto subject = Pop(kUrgent)) return Start(*subject, kUrgent, now);
  if (running_[IndexOfQueue(kLarge)] + running_[IndexOfQueue(kBackground)] >= kWorkers / 2)
    return std::nullopt;
  if (may_read_large && running_[IndexOfQueue(kLarge)] == 0) {
    if (const auto subject = Pop(kLarge)) return Start(*subject, kLarge, now);
  }
  if (pace_.Available(now) < 1) {
    if (length(kBackground) != 0) wake_at = std::min(wake_at, pace_.NextToken(now));
    return std::nullopt;
  }
  const auto subject = Pop(kBackground);
  if (!subject) return std::nullopt;
  pace_.Take(now);
  return Start(*subject, kBackground, now);
}

Job Agenda::Start(Subjects::iterator subject, Queue queue, absl::Time now) {
  Subject& state = subject->second;
  --lengths_[IndexOfQueue(queue)];
  ++running_[IndexOfQueue(queue)];
  ++running_in_[subject->first.ns];
  state.queued.reset();
  state.running = queue;
  state.started = now;
  state.is_urgent = false;

  Job job{.name = subject->first, .known = state.known};
  const config::Config::Lookups& lookups = circumstances_.config->lookups;
  const bool checks_tag = state.has_new_pod && now >= state.tag_checked + lookups.tags_trusted_for;
  if (checks_tag) job.look_up = Job::LookUp::kTagOnly;
  if (state.known.image == nullptr || state.failures != 0 ||
      now >= state.looked_up + (checks_tag ? lookups.refresh_interval : kVisitEvery)) {
    job.look_up = Job::LookUp::kWhole;
    state.looked_up = now;
  }
  if (job.look_up != Job::LookUp::kNone) {
    state.tag_checked = now;
    state.has_new_pod = false;
  }

  std::map<const profile::Command*, std::pair<bool, Job::Use>>
      uses;  // With whether none is pending.
  for (const auto& [command, count] : state.commands) uses[command.get()] = {true, {command}};
  for (const PodRecord* pod : state.pods) {
    for (const Container& each : pod->containers) {
      if (each.subject != subject) continue;
      auto& [all_are_bound, use] = uses.at(each.command);
      all_are_bound &= !pod->node.empty();
      job.is_awaited |= pod->node.empty() && circumstances_.mixed;
      use.crashes |= each.state.crashes;
      if (state.known.has_hints && each.state.healthy_at <= now)
        use.healthy_on.emplace(pod->node, each.state.digest);
    }
  }
  for (const bool bound : {false, true}) {
    for (auto& [command, each] : uses) {
      if (each.first == bound) job.uses.push_back(std::move(each.second));
    }
  }
  return job;
}

void Agenda::Finish(const SubjectName& name, JobResult result, absl::Time now) {
  const Subjects::iterator subject = subjects_.find(name);
  Subject& state = subject->second;
  --running_[IndexOfQueue(*std::exchange(state.running, std::nullopt))];
  if (--running_in_[name.ns] == 0) running_in_.erase(name.ns);
  // Before it was known to have hints, no job was told of its healthy containers.
  const absl::Time witnessed = state.known.has_hints ? state.started : absl::InfinitePast();
  state.known = std::move(result.known);
  state.was_visited = true;
  state.is_large = result.deferred;
  state.failures = result.failed ? std::min(state.failures + 1, 100) : 0;

  absl::Time due = std::min(std::exchange(state.due, absl::InfiniteFuture()),
                            std::max(state.looked_up + kVisitEvery, now + kShortestRest));
  bool is_pending = false;
  for (const PodRecord* pod : state.pods) {
    is_pending |= pod->node.empty();
    for (const Container& each : pod->containers) {
      if (each.subject == subject && state.known.has_hints && each.state.healthy_at > witnessed)
        due = std::min(due, each.state.healthy_at);
    }
  }
  if (result.deferred) due = now;
  if (result.failed) {
    state.is_urgent |= is_pending && circumstances_.mixed;
    due = std::min(due, now + Backoff(state.failures, absl::Seconds(1), absl::Hours(1)));
  }
  if (state.known.next_read > now) due = std::min(due, state.known.next_read);
  if (state.has_new_pod) {
    state.is_urgent |= is_pending && circumstances_.mixed;
    due = std::min(due, state.tag_checked + circumstances_.config->lookups.tags_trusted_for);
  }
  MakeDue(subject, due, now);
  DropIfUnused(subject);
}

absl::Time Agenda::OldestUrgent(absl::Time now) const {
  if (length(Queue::kUrgent) == 0) return now;
  for (const auto& [name, subject] : subjects_) {
    if (subject.queued == Queue::kUrgent) now = std::min(now, subject.queued_since);
  }
  return now;
}

std::optional<std::set<std::string>> Agenda::DigestsInUse() const {
  std::set<std::string> digests;
  for (const auto& [name, subject] : subjects_) {
    if (!subject.was_visited) return std::nullopt;
    if (subject.known.image == nullptr) continue;
    for (const oci::PlatformManifest& each : subject.known.image->manifests)
      digests.insert(each.digest);
  }
  return digests;
}

}  // namespace nodefit::examiner
