#include "extender/examiner/workshop.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/pods/pod.h"
#include "extender/examiner/layers/manifest_reader.h"
#include "extender/examiner/profile_client.h"
#include "extender/examiner/profile_edits.h"
#include "extender/images/look_ups/disk_cache.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::examiner {
namespace {

using profile::Phase;
using profile::Profile;

constexpr metrics::Family kReadings = {"nodefit_examiner_readings_total",
                                       "Attempts to read one platform's image, by result."};
constexpr metrics::Family kExaminerLookUps = {"nodefit_examiner_lookups_total",
                                              "The examiner's look-ups, by result."};
// A profile's lastUsed is written no more often than this.
constexpr absl::Duration kUseNotedEvery = absl::Hours(24);

}  // namespace

// One call of Run().
class Workshop::Visit {
 public:
  Visit(Workshop& workshop, const Job& job, cluster::ViewPtr view, images::ImageKey key)
      : workshop_(workshop),
        context_(workshop.context_),
        job_(job),
        view_(std::move(view)),
        config_(*view_->config),
        key_(std::move(key)),
        result_{job.known} {}

  JobResult Run() && {
    result_.failed = !LookUp();
    const std::shared_ptr<const oci::Image> image = result_.known.image;
    if (image == nullptr) return result_;
    result_.known.has_hints = false;
    rests_ = Now() < result_.known.next_read;
    std::vector<const oci::PlatformManifest*> manifests;
    for (const oci::PlatformManifest& each : image->manifests) {
      if (IsRunHere(each) && each.config != nullptr) manifests.push_back(&each);
    }
    for (const oci::PlatformManifest* each : manifests) {
      if (!Update(*each, /*holds_record=*/each == manifests[0]).ok()) result_.failed = true;
      if (result_.deferred) break;
    }
    return result_;
  }

 private:
  absl::Time Now() const { return context_.clock.WallTime(); }
  const std::atomic<bool>* stopping() const { return &context_.queue.stopping(); }

  bool IsRunHere(const oci::PlatformManifest& manifest) const {
    return manifest.platform.os == "linux" && view_->platforms.Contains(manifest.platform);
  }

  const oci::ImageAccess& Access() {
    if (!access_) {
      access_ = workshop_.access_.To(config_.registries, key_.reference, key_.ns, key_.pull_secrets,
                                     stopping());
    }
    return *access_;
  }

  oci::LookUpOptions Options() const {
    return {.cancelled = stopping(), .urgent = job_.is_awaited, .spares_quota = !job_.is_awaited};
  }

  // Returns false if it failed, at least in part. The last good result then stands.
  bool LookUp() {
    Recollection& known = result_.known;
    if (known.image == nullptr) {
      if (auto recorded = RecallLookUp(context_.api, *view_->profiles, key_.ToString())) {
        known.image = std::make_shared<const oci::Image>(*std::move(recorded));
        known.is_recorded = true;
      }
    }
    const bool is_whole = known.image != nullptr &&
                          std::ranges::none_of(known.image->manifests, [this](const auto& each) {
                            return IsRunHere(each) && each.config == nullptr;
                          });
    if (is_whole && job_.look_up == Job::LookUp::kNone) return true;
    oci::LookUpOptions options = Options();
    options.configs_for = view_->platforms;
    options.earlier = {known.image.get(), &fetched_,
                       is_whole && job_.look_up == Job::LookUp::kTagOnly};
    absl::StatusOr<oci::Image> found = Access().LookUp(options);
    absl::Status trouble = found.status();
    if (found.ok()) {
      trouble.Update(found->config_failure);
      trouble.Update(found->origin_failure);
      if (known.image == nullptr || known.image->digest != found->digest) known = {};
      if (known.image == nullptr || *known.image != *found) {
        known.image = std::make_shared<const oci::Image>(*std::move(found));
        known.is_recorded = false;
      }
    }
    workshop_.Count(kExaminerLookUps, trouble.ok() ? "found" : images::FailureKind(trouble));
    if (workshop_.look_up_failures_.IsNewFailure(trouble)) {
      Log(LogLevel::kWarning, "cannot look up an image",
          {{"image", key_.reference.ToString()}, {"error", trouble.message()}});
    }
    return trouble.ok();
  }

  absl::StatusOr<Profile> Edit(const oci::PlatformManifest& manifest,
                               absl::FunctionRef<void(Profile&)> edit) {
    const auto edit_and_note_use = [&](Profile& profile) {
      if (profile.image.empty()) {
        profile.image = key_.reference.ToString();
        profile.platform = manifest.platform.ToString();
      }
      if (Now() - profile.last_used > kUseNotedEvery) profile.last_used = Now();
      edit(profile);
    };
    return EditProfile(
        context_.api, manifest.digest, stopping(), edit_and_note_use,
        [&](const absl::Status& status) { workshop_.writes_.Note(status, manifest.digest); });
  }

  std::vector<const profile::Command*> UnexaminedIn(const Profile& profile) const {
    std::vector<const profile::Command*> commands;
    if (!config_.infer.enabled || rests_) return commands;
    for (const Job::Use& use : job_.uses) {
      if (commands.size() > kCommandsPerNamespace) break;
      if ((view_->machines->mixed() || use.crashes) &&
          IsWorthExamining(profile, *use.command, job_.name.ns, job_.uses)) {
        commands.push_back(use.command.get());
      }
    }
    return commands;
  }

  size_t WithdrawIn(Profile& profile, const oci::PlatformManifest& manifest) const {
    size_t count = 0;
    for (const Job::Use& use : job_.uses) {
      std::set<profile::Machine> machines;
      for (const auto& [node, digest] : use.healthy_on) {
        const matcher::Slot slot = view_->index->Find(node);
        if (slot != matcher::kNoSlot && (digest.empty() || digest == manifest.digest ||
                                         digest == result_.known.image->digest)) {
          machines.insert(cluster::MachineOf(view_->index->node(slot)));
        }
      }
      for (const profile::Machine& machine : machines) {
        if (machine.platform == manifest.platform)
          count += Withdraw(*use.command, machine, job_.name.ns, profile);
      }
    }
    return count;
  }

  // The entry has no place for a spec that could not be read, which would come back as none.
  std::optional<profile::LookUpRecord> NewRecord(const oci::PlatformManifest& holder) const {
    const oci::Image& image = *result_.known.image;
    const std::string key = key_.ToString();
    const Profile* present = view_->profiles->WithRecord(profile::RecordKeyOf(key));
    const bool is_recorded =
        result_.known.is_recorded && (present ? present->digest == holder.digest
                                              : view_->profiles->Find(holder.digest) != nullptr);
    const auto is_unreadable = [](const oci::Artifact& each) {
      return !each.exists() && !each.problem.empty();
    };
    if (is_recorded || !image.origin_failure.ok() || !image.config_failure.ok() ||
        is_unreadable(image.artifact) ||
        std::ranges::any_of(image.manifests, is_unreadable, &oci::PlatformManifest::artifact)) {
      return std::nullopt;
    }
    return {{profile::RecordKeyOf(key), job_.name.ns, Now(), images::EncodeCacheEntry(key, image)}};
  }

  // A tag that moved back would otherwise find its later record on the profile that it has left.
  void DropEarlierRecord(const std::string& key, const std::string& digest) {
    const Profile* earlier = view_->profiles->WithRecord(key);
    if (earlier == nullptr || earlier->digest == digest) return;
    const auto drop = [&key](Profile& profile) {
      std::erase_if(profile.look_ups, [&key](const auto& each) { return each.key == key; });
    };
    EditProfile(context_.api, earlier->digest, stopping(), drop, [](const absl::Status&) {
    }).IgnoreError();
  }

  absl::Status Update(const oci::PlatformManifest& manifest, bool holds_record) {
    const Profile* watched = view_->profiles->Find(manifest.digest);
    Profile profile = watched != nullptr ? *watched : Profile();
    // The watch may lag behind a job that has just read the same manifest.
    if (!UnexaminedIn(profile).empty()) {
      NODEFIT_ASSIGN_OR_RETURN(StoredProfile stored,
                               ReadProfile(context_.api, manifest.digest, stopping()));
      profile = std::move(stored.profile);
    }
    const std::vector<const profile::Command*> commands = UnexaminedIn(profile);
    const std::optional<profile::LookUpRecord> record =
        holds_record ? NewRecord(manifest) : std::nullopt;
    std::optional<ReadResult> reading;
    if (!commands.empty()) reading = Read(manifest, commands);
    if (*stopping()) return absl::CancelledError("stopping");

    const bool is_stale =
        (watched != nullptr || holds_record) && Now() - profile.last_used > kUseNotedEvery;
    if (reading || record || is_stale || WithdrawIn(profile, manifest) != 0) {
      size_t withdrawn = 0;
      NODEFIT_ASSIGN_OR_RETURN(profile, Edit(manifest, [&](Profile& edited) {
                                 if (reading) AddReading(commands, *reading, edited);
                                 if (record) AddRecord(*record, edited);
                                 withdrawn = WithdrawIn(edited, manifest);
                               }));
      workshop_.withdrawals_.Increment(static_cast<double>(withdrawn));
    }
    if (record) {
      result_.known.is_recorded = true;
      DropEarlierRecord(record->key, manifest.digest);
    }
    result_.known.has_hints |= HasHints(profile);
    return absl::OkStatus();
  }

  bool HasHints(const Profile& profile) const {
    return std::ranges::any_of(profile.commands, [this](const profile::ExaminedCommand& command) {
      return std::ranges::any_of(command.findings, [this](const profile::Finding& each) {
        return each.strength == profile::Strength::kHint &&
               std::ranges::count(each.withdrawn_in, job_.name.ns) == 0;
      });
    });
  }

  void AddReading(const std::vector<const profile::Command*>& commands, const ReadResult& reading,
                  Profile& profile) const {
    profile.revision = profile::kAnalysisRevision;
    profile.phase = reading.is_image_at_fault ? Phase::kUnreadable : Phase::kUnavailable;
    profile.message = Printable(reading.status.message(), 400);
    if (result_.deferred) profile.phase = Phase::kSlow;
    if (!reading.status.ok()) return;
    profile.phase = Phase::kExamined;
    for (size_t i = 0; i < commands.size(); ++i)
      AddCommand(*commands[i], reading.commands[i], job_.name.ns, job_.uses, profile);
  }

  // Has the Pods go on once the download clearly cannot end in time, and keeps a second long one
  // from taking another worker.
  absl::Status WatchProgress(const oci::PlatformManifest& manifest, absl::Time start, uint64_t done,
                             uint64_t total) {
    const absl::Duration patience = config_.lookups.patience;
    const absl::Duration taken = Now() - start;
    const bool is_slow = done != 0 && taken > absl::Seconds(2) &&
                         taken * (static_cast<double>(total) / static_cast<double>(done)) >
                             1.5 * std::max(patience, absl::Seconds(2));
    if (!is_slow && total <= kLargeBytes) return absl::OkStatus();
    const MutexLock lock(mutex_);
    // What is kept of layers is about three times their size at most.
    if (done == 0 && 3 * total > workshop_.cache_.SpareBytes())
      return absl::ResourceExhaustedError("the examiner's disk has no room for it");
    if (!holds_large_turn_ && workshop_.reads_large_image_.exchange(true)) {
      result_.deferred = true;
      return absl::UnavailableError("it waits for another large image to be read");
    }
    holds_large_turn_ = true;
    if (is_slow && !std::exchange(has_said_slow_, true)) {
      Edit(manifest, [](Profile& profile) {
        profile.phase = Phase::kSlow;
        profile.message = "it is being read";
      }).IgnoreError();
    }
    return absl::OkStatus();
  }

  ReadResult Read(const oci::PlatformManifest& manifest,
                  std::vector<const profile::Command*> commands) {
    const absl::Time start = Now();
    ReadResult reading = ReadManifest(
        {key_.reference.host, manifest.digest, std::move(commands),
         [this]() -> const oci::ImageAccess& { return Access(); }, Options(), &fetched_,
         [&](uint64_t done, uint64_t total) {
           return WatchProgress(manifest, start, done, total);
         }},
        workshop_.cache_);
    {
      const MutexLock lock(mutex_);
      if (std::exchange(holds_large_turn_, false)) workshop_.reads_large_image_ = false;
      has_said_slow_ = false;
    }
    workshop_.cache_.Prune(static_cast<uint64_t>(config_.examiner.cache_megabytes) << 20);
    workshop_.layer_bytes_.Increment(static_cast<double>(reading.fetched_bytes));
    if (!*stopping()) Report(manifest, reading, Now() - start);
    return reading;
  }

  void Report(const oci::PlatformManifest& manifest, const ReadResult& reading,
              absl::Duration taken) {
    const char* result = reading.is_image_at_fault ? "unreadable" : "unavailable";
    if (reading.status.ok()) result = "examined";
    if (result_.deferred) result = "deferred";
    workshop_.Count(kReadings, result);
    const bool goes_well = reading.status.ok() || result_.deferred;
    Log(goes_well ? LogLevel::kInfo : LogLevel::kWarning,
        goes_well ? "visited an image" : "cannot read an image",
        {{"image", key_.reference.ToString()},
         {"platform", manifest.platform.ToString()},
         {"result", result},
         {"bytes", reading.fetched_bytes},
         {"seconds", absl::ToDoubleSeconds(taken)},
         {"error", reading.status.message()}});
    if (goes_well || reading.is_image_at_fault) return;
    // A failure that cost a download is not repeated soon.
    Recollection& known = result_.known;
    known.read_failures = std::min(known.read_failures + 1, 100);
    known.next_read =
        Now() + Backoff(known.read_failures,
                        reading.fetched_bytes != 0 ? absl::Minutes(1) : absl::Seconds(2),
                        absl::Hours(6));
  }

  Workshop& workshop_;
  const control::Context& context_;
  const Job& job_;
  const cluster::ViewPtr view_;
  const config::Config& config_;
  const images::ImageKey key_;
  JobResult result_;
  bool rests_ = false;  // See Recollection::next_read.
  std::optional<oci::ImageAccess> access_;
  oci::ContentCache fetched_;
  Mutex mutex_;  // Layers arrive side by side.
  bool holds_large_turn_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_said_slow_ ABSL_GUARDED_BY(mutex_) = false;
};

Workshop::Workshop(const control::Context& context, const oci::Access& access, LayerCache& cache)
    : context_(context),
      access_(access),
      cache_(cache),
      writes_(context.registry,
              {"nodefit_examiner_writes_total", "Writes of profiles and of the examiner's Lease."},
              {}, "cannot write to the API server"),
      layer_bytes_(context.registry.counter({"nodefit_examiner_layer_bytes_total",
                                             "Bytes of layers that the examiner has fetched."})),
      withdrawals_(context.registry.counter({"nodefit_examiner_withdrawals_total",
                                             "Hints that a healthy container has disproved."})) {
  for (const char* result : {"examined", "unreadable", "unavailable", "deferred"})
    context.registry.counter(kReadings, {{"result", result}});
  context.registry.counter(kExaminerLookUps, {{"result", "found"}});
  for (const char* result : images::kFailureKinds)
    context.registry.counter(kExaminerLookUps, {{"result", result}});
}

void Workshop::Count(const metrics::Family& family, const char* result) {
  context_.registry.counter(family, {{"result", result}}).Increment();
}

JobResult Workshop::Run(const Job& job) {
  cluster::ViewPtr view = context_.views.Latest();
  const config::Config& config = *view->config;
  absl::StatusOr<matcher::Reference> reference = matcher::Reference::Parse(job.name.image);
  if (!reference.ok() || !config.RuleFor(*reference).LooksUp() || config.IsExempt(job.name.ns))
    return {};
  images::ImageKey key =
      decision::ImageKeyOf(*std::move(reference), job.name.ns, job.name.pull_secrets, config);
  return Visit(*this, job, std::move(view), std::move(key)).Run();
}

}  // namespace nodefit::examiner
