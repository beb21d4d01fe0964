#include "extender/cluster/source.h"

#include <malloc.h>

#include <future>

#include "absl/time/clock.h"
#include "extender/cluster/index_metrics.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cluster {

Source::Source(const config::ConfigPtr& config, metrics::Registry& registry)
    : registry_(registry),
      views_(std::make_shared<const View>(View{.config = config})),
      last_change_(registry.gauge({"nodefit_index_last_change_timestamp_seconds",
                                   "When the index last changed, in Unix time."})),
      malformed_(registry.counter(
          {"nodefit_malformed_objects_total", "Nodes and NodeFeatures that could not be read."})),
      requirements_(registry),
      draft_{Fleet(pool_, config), *views_.Latest()} {
  registry.AddCollector([this](const metrics::Registry::Report& report) {
    ReportIndexMetrics(*views_.Latest(), pool_.size(), report);
  });
}

Source::~Source() {
  if (feeds_ != nullptr) feeds_->Stop();
}

absl::StatusOr<PodStore> Source::LoadFiles(const std::vector<std::string>& paths,
                                           const ReadProgress& progress) {
  ClusterFiles files;
  ObjectReader reader(pool_);
  for (const std::string& path : paths) {
    NODEFIT_RETURN_IF_ERROR(ReadClusterPath(path, reader, files, progress));
  }
  if (files.nodes.empty()) Log(LogLevel::kWarning, "the --cluster files hold no Node");
  for (const FeatureObject& object : files.features) {
    if (object.node.empty()) {
      Log(LogLevel::kWarning,
          "a NodeFeature lacks the label nfd.node.kubernetes.io/node-name, and is ignored",
          {{"object", object.Key()}});
    }
    if (object.problem.ok()) continue;
    malformed_.Increment();
    LogMalformed(object);
  }
  draft_.fleet.ReplaceAll(std::move(files.nodes));
  draft_.fleet.ReplaceAll(std::move(files.features));
  for (RequirementObject& object : files.requirements) requirements_.Put(std::move(object));
  draft_.view.gpu_claims.Add(files.claims);
  auto profiles = std::make_shared<Profiles>();
  for (profile::Profile& each : files.profiles) profiles->Put(std::move(each));
  draft_.view.profiles = std::move(profiles);
  draft_.nodes_listed = draft_.features_listed = true;
  Write();
  StartWriter();
  return std::move(files.pods);
}

void Source::CreateFeeds(kube::ApiClient& api, Reading reading) {
  const ViewWriter writer{.enqueue = [this](ViewChange change) { Enqueue(std::move(change)); },
                          .nudge = [this] { writer_.Nudge(); },
                          .pool = pool_,
                          .requirements = requirements_,
                          .malformed = malformed_};
  feeds_ = std::make_unique<Feeds>(api, reading, draft_.view.config, writer, registry_);
}

absl::Status Source::LoadOnce(kube::ApiClient& api, Reading reading,
                              const std::string& own_namespace) {
  CreateFeeds(api, reading);
  NODEFIT_RETURN_IF_ERROR(feeds_->ListOnce(own_namespace));
  Write();
  StartWriter();
  return absl::OkStatus();
}

void Source::Follow(kube::ApiClient& api, const std::string& cache_dir, Reading reading) {
  CreateFeeds(api, reading);
  feeds_->Prepare(cache_dir);
  Write();  // No caller may see a View that does not await the requirements yet.
  StartWriter();
  feeds_->Start();
}

void Source::SetConfig(config::ConfigPtr config) {
  Enqueue([config = std::move(config)](ViewDraft& draft) {
    draft.view.config = config;
    draft.fleet.SetConfig(config);
  });
}

void Source::SetIsolatedPools(std::set<std::string> pools) {
  Enqueue([pools = std::move(pools)](ViewDraft& draft) {
    draft.isolates_every_pool = false;
    draft.fleet.SetIsolatedPools(pools);
  });
}

void Source::SetUngated(std::string uid, std::optional<absl::Time> time) {
  Enqueue([uid = std::move(uid), time](ViewDraft& draft) {
    auto times = std::make_shared<View::Times>(*draft.view.ungated);
    times->erase(uid);
    if (time) times->emplace(uid, *time);
    draft.view.ungated = std::move(times);
  });
}

void Source::IsolateEveryPool() {
  Enqueue([](ViewDraft& draft) { draft.isolates_every_pool = true; });
}

void Source::Flush() {
  const auto published = std::make_shared<std::promise<void>>();
  const std::future<void> done = published->get_future();
  // The inner change runs in the next batch, which begins only once this one is published.
  Enqueue([this, published](ViewDraft&) {
    Enqueue([published](ViewDraft&) { published->set_value(); });
  });
  done.wait();
}

absl::Time Source::NodesHealthySince() const {
  return feeds_ != nullptr ? feeds_->NodesHealthySince() : absl::InfiniteFuture();
}

void Source::Enqueue(ViewChange change) {
  {
    const MutexLock lock(queue_mutex_);
    queue_.push_back(std::move(change));
  }
  writer_.Nudge();
}

void Source::StartWriter() {
  writer_.Start([this, next_trim = SteadyNow()]() mutable {
    Write();
    views_.Reclaim();
    if (SteadyNow() >= next_trim) {
      // glibc keeps the pages of departed nodes and specs unless it is asked for them.
      malloc_trim(0);
      next_trim = SteadyNow() + absl::Seconds(10);
    }
    return absl::Seconds(1);
  });
}

void Source::PublishIndex() {
  Fleet& fleet = draft_.fleet;
  View& next = draft_.view;
  next.index = fleet.Publish();
  next.has_node_features = fleet.has_node_features();
  next.some_node_declares = fleet.some_node_declares();
  next.platforms = fleet.Platforms();
  if (!draft_.isolates_every_pool) return;
  std::set<std::string> pools;
  matcher::ForEachSlot(next.index->Occupied(),
                       [&](matcher::Slot slot) { pools.emplace(PoolOf(next.index->node(slot))); });
  fleet.SetIsolatedPools(std::move(pools));
  next.index = fleet.Publish();
}

void Source::Write() {
  std::vector<ViewChange> changes;
  {
    const MutexLock lock(queue_mutex_);
    changes.swap(queue_);
  }
  View& next = draft_.view;
  draft_.fleet.AdvanceTo(SteadyNow());
  for (const ViewChange& change : changes) change(draft_);
  if (feeds_ != nullptr && SteadyNow() >= next_heartbeat_check_) {
    draft_.fleet.SetStaleBefore(absl::Now() - next.config->declared.stale_after);
    next_heartbeat_check_ = SteadyNow() + absl::Milliseconds(500);
  }
  // In this order, so that a list that has ended the wait is in the same View.
  const bool has_other_lists = feeds_ == nullptr || feeds_->FillIn(next);
  next.requirements = requirements_.InForce();
  next.requirement_room = requirements_.Room();
  next.synced = has_other_lists && draft_.nodes_listed && draft_.features_listed;
  if (next.synced) PublishIndex();

  const ViewPtr last = views_.Latest();
  if (next.index != last->index) {
    auto machines = std::make_shared<MachineKinds>(*next.machines);
    machines->Update(*next.index);
    next.machines = std::move(machines);
  }
  if (next == *last) return;
  if (next.index != last->index) last_change_.SetToCurrentTime();
  views_.Publish(std::make_shared<const View>(next));
  if (next.synced && !last->synced) {
    Log(LogLevel::kInfo, "the index is synced", {{"nodes", next.index->node_count()}});
  }
}

}  // namespace nodefit::cluster
