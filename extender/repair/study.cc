#include "extender/repair/study.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace nodefit::repair {
namespace {

using lessons::Death;
using lessons::Exclusion;
using lessons::Kind;
using lessons::Lesson;
using Aspect = Exclusion::Aspect;
using State = Lesson::State;

// A status that says nothing by itself must come this often, on one kind of node.
constexpr int kFailuresToCompare = 3;
// A sibling that started this long before the failures began met the same world.
constexpr absl::Duration kAboutThatTime = absl::Minutes(1);
constexpr absl::Duration kUseRenewedEvery = absl::Hours(24);

// What may keep a program from running on `crashed` although it runs on `healthy`.
std::optional<Aspect> AspectOfDifference(const Kind& crashed, const Kind& healthy, int status) {
  if (!crashed.platform.known() || !healthy.platform.known()) return std::nullopt;
  if (crashed.platform != healthy.platform) {
    // A shell's and runc's, for a program that they cannot execute.
    const bool hints_at_format = status == 126 || status == 255;
    return hints_at_format || crashed.flags.empty() ? Aspect::kPlatform : Aspect::kCpu;
  }
  if (healthy.page_size != 0 && crashed.page_size > healthy.page_size) return Aspect::kPageSize;
  if (crashed.flags.empty() || healthy.FlagsBeyond(crashed).empty()) return std::nullopt;
  return Aspect::kCpu;
}

std::string DescribeLack(const Exclusion& exclusion, const Kind& better) {
  if (better.platform != exclusion.kind->platform)
    return "the platform " + better.platform.ToString();
  if (exclusion.aspect == Aspect::kPageSize)
    return absl::StrCat("pages of ", better.page_size >> 10, " KiB");
  constexpr size_t kShown = 8;
  std::vector<std::string> flags = better.FlagsBeyond(*exclusion.kind);
  // Those are the ones that compilers use unasked.
  std::ranges::stable_partition(flags, [](const std::string& flag) {
    return absl::StartsWith(flag, "AVX") || absl::StartsWith(flag, "SSE") || flag == "ATOMICS";
  });
  const size_t more = flags.size() - std::min(flags.size(), kShown);
  flags.resize(flags.size() - more);
  return absl::StrCat(absl::StrJoin(flags, ", "),
                      more == 0 ? "" : absl::StrCat(" and ", more, " more"));
}

size_t BytesOf(const Lesson& lesson) {
  constexpr size_t kKeys = 260;
  return kKeys + lesson.run.ns.size() + lesson.run.command.size() + 2 * lesson.run.image.size() +
         lesson.run.digest.size() + lesson.node.size() + lesson.lacks.size() +
         lesson.other_node.size();
}

}  // namespace

std::optional<Exclusion> ExclusionByDeath(Death death, const lessons::KindPtr& kind) {
  if (!kind->platform.known()) return std::nullopt;
  if (death == Death::kWrongFormat) return Exclusion{Aspect::kPlatform, kind};
  if (death != Death::kIllegalInstruction || kind->flags.empty()) return std::nullopt;
  return Exclusion{Aspect::kCpu, kind};
}

const Study::Records& Study::RecordsOf(const lessons::Run& run) {
  const auto [entry, is_new] = records_.try_emplace(run);
  Records& records = entry->second;
  if (!is_new) return records;
  sightings_.ForEachOf(run, [&](Id revision, const Sighting& sighting) {
    const FleetKinds::Member* node = fleet_.Find(sighting.node);
    if (node == nullptr) return;
    auto record = std::ranges::find_if(records, [&](const Record& each) {
      return each.kind == node->kind && each.revision == revision;
    });
    if (record == records.end()) record = records.insert(record, {node->kind, revision});
    if (now_ >= sighting.healthy_at()) {
      if (record->healthy_node == nullptr || *node->name < *record->healthy_node)
        record->healthy_node = node->name;
      record->healthy_starts.insert(sighting.started());
      return;
    }
    next_change_ = std::min(next_change_, sighting.healthy_at());
    record->has_hopeful |=
        sighting.healthy_at() != absl::InfiniteFuture() && sighting.restarts == 0;
    if (sighting.failures != 0) record->failures[sighting.status] += sighting.failures;
  });
  // Replicas must agree, whatever order their tables are in.
  std::ranges::sort(records, [](const Record& a, const Record& b) { return *a.kind < *b.kind; });
  return records;
}

const std::string* Study::HealthyNodeAmong(const lessons::Run& run, const Exclusion& exclusion) {
  for (const Record& each : RecordsOf(run)) {
    if (each.healthy_node != nullptr && exclusion.Covers(*each.kind)) return each.healthy_node;
  }
  return nullptr;
}

std::optional<Exclusion> Study::ExclusionByComparison(const CrashedPod& crashed,
                                                      const Container& container,
                                                      const lessons::KindPtr& kind) {
  const Failure& failure = *container.failure;
  if (failure.death != Death::kOther || !failure.is_at_start() || crashed.bound.revision.empty())
    return std::nullopt;
  const Id revision = IdOf(crashed.bound.revision);
  const auto keeps_failing = [&](const Record& record) {
    const auto found = record.failures.find(failure.status);
    return found != record.failures.end() && found->second >= kFailuresToCompare;
  };
  const Records& records = RecordsOf(container.run);
  if (std::ranges::none_of(records, [&](const Record& each) {
        return each.kind == kind && each.revision == revision && keeps_failing(each);
      })) {
    return std::nullopt;
  }
  // A sibling that started after the last failure may just have been the first to try again, once
  // an outage was over.
  const absl::Time earliest = crashed.bound.FailingSince(container, now_) - kAboutThatTime;
  const absl::Time latest = std::min(failure.began + failure.lasted, now_);
  for (const Record& each : records) {
    const auto start = each.healthy_starts.lower_bound(earliest);
    const bool is_timely = each.healthy_starts.contains(absl::InfinitePast()) ||
                           (start != each.healthy_starts.end() && *start <= latest);
    if (each.revision != revision || !is_timely || keeps_failing(each)) continue;
    if (const std::optional<Aspect> aspect = AspectOfDifference(*kind, *each.kind, failure.status))
      return Exclusion{*aspect, kind};
  }
  return std::nullopt;
}

std::optional<Lesson> Study::LessonFrom(const CrashedPod& crashed, const Container& container) {
  constexpr size_t kLongestImage = 512;
  const Failure* failure = container.FailureAt(now_);
  const FleetKinds::Member* node = fleet_.Find(IdOf(crashed.bound.node));
  if (failure == nullptr || node == nullptr || container.run.image.size() > kLongestImage)
    return std::nullopt;
  std::optional<Exclusion> exclusion = ExclusionByDeath(failure->death, node->kind);
  if (!exclusion) exclusion = ExclusionByComparison(crashed, container, node->kind);
  // A container that has just started on a like node will soon show whether that is to blame.
  const auto speaks_against = [&](const Record& each) {
    return (each.healthy_node != nullptr || each.has_hopeful) && exclusion->Covers(*each.kind);
  };
  if (!exclusion || std::ranges::any_of(RecordsOf(container.run), speaks_against))
    return std::nullopt;
  return Lesson{.run = container.run,
                .exclusion = *std::move(exclusion),
                .death = failure->death,
                .status = failure->status,
                .node = crashed.bound.node,
                .used = absl::FromUnixSeconds(absl::ToUnixSeconds(now_))};
}

// It names a node on which the run is healthy, or else one of the next better kind. That changes
// at most twice, so that Pods which come and go cause no writes.
void Study::NoteBetterNode(Lesson& lesson) {
  if (lesson.is_healthy_there) return;
  const Kind& crashed = *lesson.exclusion.kind;
  const auto distance = [&](const Kind& other) {
    return std::pair(other.platform != crashed.platform, other.FlagsBeyond(crashed).size());
  };
  const Kind* best = nullptr;
  const auto consider = [&](const Kind& other, const std::string& node) {
    const bool is_known = other.platform != crashed.platform || !other.flags.empty();
    if (!is_known || lesson.exclusion.Covers(other) || (best && distance(*best) <= distance(other)))
      return;
    best = &other;
    lesson.lacks = DescribeLack(lesson.exclusion, other);
    lesson.other_node = node;
  };
  for (const Record& each : RecordsOf(lesson.run)) {
    if (each.healthy_node != nullptr) consider(*each.kind, *each.healthy_node);
  }
  lesson.is_healthy_there = best != nullptr;
  if (!lesson.other_node.empty()) return;
  for (const FleetKinds::Member& each : fleet_.examples()) consider(*each.kind, *each.name);
}

void Study::WithdrawDisproved(Lessons& lessons) {
  for (Lesson& lesson : lessons) {
    if (lesson.state == State::kWithdrawn) continue;
    for (const Record& each : RecordsOf(lesson.run)) {
      if (each.healthy_node == nullptr || !lesson.exclusion.Covers(*each.kind)) continue;
      lesson = {.run = lesson.run,
                .exclusion = {Aspect::kCpu, each.kind},
                .state = State::kWithdrawn,
                .node = *each.healthy_node,
                .used = lesson.used};
      break;
    }
  }
}

// What was learned only by comparison goes once the comparison has turned out wrong.
bool Study::FailsOnTheBestKindToo(const Lesson& lesson) {
  const Records& records = RecordsOf(lesson.run);
  if (lesson.state == State::kWithdrawn || lesson.death != Death::kOther ||
      std::ranges::any_of(records, [](const Record& each) { return each.healthy_node != nullptr; }))
    return false;
  return std::ranges::any_of(records, [&](const Record& record) {
    const auto is_better = [&](const FleetKinds::Member& other) {
      return other.kind != record.kind && other.kind->platform == record.kind->platform &&
             Exclusion{Aspect::kCpu, other.kind}.Covers(*record.kind);
    };
    const auto found = record.failures.find(lesson.status);
    return found != record.failures.end() && found->second >= kFailuresToCompare &&
           !lesson.exclusion.Covers(*record.kind) &&
           std::ranges::none_of(fleet_.examples(), is_better);
  });
}

// Nothing if no Pod with that run has crashed, so that there is none to go by.
std::optional<bool> Study::MayUseOneOf(const lessons::Run& run,
                                       const std::set<const Kind*>& kinds) const {
  const auto pods = sightings_.crashed().find(run.ns);
  if (pods == sightings_.crashed().end()) return std::nullopt;
  absl::flat_hash_set<decision::PlacementSpec> seen;
  for (const auto& [uid, crashed] : pods->second) {
    const auto has_run = [&run](const Container& each) { return each.run.IsSameAs(run); };
    if (std::ranges::any_of(crashed->bound.containers, has_run) &&
        seen.insert(crashed->pod.placement).second &&
        fleet_.AllowsOneOf(decision::Placement(crashed->pod.placement), kinds)) {
      return true;
    }
  }
  return seen.empty() ? std::nullopt : std::optional(false);
}

// `tried` are the lessons of one run and death.
void Study::MarkDormant(const std::vector<Lesson*>& tried) {
  const lessons::Run& run = tried[0]->run;
  const bool is_healthy_somewhere = std::ranges::any_of(
      RecordsOf(run), [](const Record& each) { return each.healthy_node != nullptr; });
  for (Lesson* lesson : tried) {
    const Exclusion& own = lesson->exclusion;
    std::set<const Kind*> untried;
    for (const FleetKinds::Member& example : fleet_.examples()) {
      const Kind& other = *example.kind;
      const bool counts = own.aspect == Aspect::kCpu
                              ? other.platform == own.kind->platform && !other.flags.empty()
                              : other.platform.known();
      const auto covers_it = [&other](const Lesson* each) { return each->exclusion.Covers(other); };
      if (counts && std::ranges::none_of(tried, covers_it)) untried.insert(&other);
    }
    bool stands = is_healthy_somewhere || !untried.empty();
    // Once it has died on several kinds, a better one that its Pods may not use proves nothing.
    if (stands && !is_healthy_somewhere && tried.size() > 1)
      stands = MayUseOneOf(run, untried).value_or(lesson->state == State::kStanding);
    lesson->state = stands ? State::kStanding : State::kDormant;
  }
}

// The namespace that has most gives way: first with the oldest lesson that no Pod uses, and else
// with its newest. So a full store stays as it is, and is not written again and again.
void Study::Trim(Lessons& lessons) {
  std::map<std::string, size_t> bytes_of;
  size_t bytes = 0;
  for (const Lesson& each : lessons) {
    bytes_of[each.run.ns] += BytesOf(each);
    bytes += BytesOf(each);
  }
  for (; bytes > kMaxBytes; ++left_out_) {
    auto& [ns, own_bytes] =
        *std::ranges::max_element(bytes_of, {}, [](const auto& each) { return each.second; });
    auto victim = lessons.end();
    for (auto each = lessons.begin(); each != lessons.end(); ++each) {
      if (each->run.ns != ns) continue;
      victim = each;
      if (RecordsOf(each->run).empty()) break;
    }
    own_bytes -= BytesOf(*victim);
    bytes -= BytesOf(*victim);
    lessons.erase(victim);
  }
}

std::vector<Lesson> Study::Revise(
    Lessons lessons, absl::FunctionRef<decision::PodNeeds(const decision::Pod&)> needs_of) {
  for (Lesson& each : lessons) {
    if (now_ >= each.used + kUseRenewedEvery && !RecordsOf(each.run).empty())
      each.used = absl::FromUnixSeconds(absl::ToUnixSeconds(now_));
    next_change_ = std::min(next_change_, now_ + kUseRenewedEvery);
  }
  WithdrawDisproved(lessons);
  std::erase_if(lessons, [this](const Lesson& each) {
    return now_ >= each.used + kKeepUnusedFor || FailsOnTheBestKindToo(each);
  });

  const auto learn_from = [&](const CrashedPod& crashed, const Container& container) {
    std::optional<Lesson> lesson = LessonFrom(crashed, container);
    const auto makes_it_needless = [&](const Lesson& known) {
      return known.run.IsSameAs(lesson->run) &&
             (known.state == State::kWithdrawn ? lesson->exclusion.Covers(*known.exclusion.kind)
                                               : known.exclusion == lesson->exclusion);
    };
    if (!lesson || std::ranges::any_of(lessons, makes_it_needless)) return;
    const decision::PodNeeds needs = needs_of(crashed.pod);
    const auto image =
        std::ranges::find(needs.images, lesson->run.image, &decision::PodImage::name);
    if (image == needs.images.end() || image->skipped() || !image->infers) return;
    if (lesson->run.digest.empty() && image->state.pending) return;
    if (lesson->run.digest.empty() && image->state.needs != nullptr)
      lesson->run.digest = image->state.needs->digest;
    lessons.push_back(*std::move(lesson));
  };
  for (const auto& [ns, pods] : sightings_.crashed()) {
    for (const auto& [uid, crashed] : pods) {
      for (const Container& container : crashed->bound.containers) learn_from(*crashed, container);
    }
  }
  for (Lesson& each : lessons) {
    if (each.state != State::kWithdrawn) NoteBetterNode(each);
  }
  Trim(lessons);
  std::map<std::pair<lessons::Run, Death>, std::vector<Lesson*>> alike;
  for (Lesson& each : lessons) {
    if (each.state != State::kWithdrawn && each.death != Death::kOther)
      alike[{each.run, each.death}].push_back(&each);
  }
  for (const auto& [key, tried] : alike) MarkDormant(tried);
  return lessons;
}

}  // namespace nodefit::repair
