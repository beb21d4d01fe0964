#include "extender/cluster/source.h"

#include <malloc.h>

#include <algorithm>
#include <future>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/index_metrics.h"
#include "extender/cluster/lesson_store.h"
#include "extender/cluster/profile_store.h"
#include "extender/io/http_client/url.h"
#include "extender/io/kube/config_map.h"
#include "extender/io/kube/lease.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::cluster {

// Reads objects on the Reflector's thread, and queues the results for the writer.
template <typename Object>
class Source::ObjectStore : public kube::Store {
 public:
  explicit ObjectStore(Source& source) : source_(source), reader_(source.pool_) {}

  void BeginList() override { listed_ = {}; }

  void AddListed(absl::string_view json) override {
    if (std::optional<Object> object = Read(json)) listed_.push_back(*std::move(object));
  }

  void CommitList() override {
    source_.Enqueue([&source = source_, objects = std::exchange(listed_, {})]() mutable {
      source.fleet_.ReplaceAll(std::move(objects));
      (kNodes ? source.nodes_listed_ : source.features_listed_) = true;
      if (!kNodes) source.next_.nfd_installed = true;
    });
    if (std::exchange(missing_, false)) Log(LogLevel::kInfo, "NFD's NodeFeature CRD has appeared");
  }

  void Apply(absl::string_view json, bool deleted) override {
    std::optional<Object> read = Read(json);
    if (!read) return;
    source_.Enqueue([&fleet = source_.fleet_, object = *std::move(read), deleted]() mutable {
      deleted ? fleet.Remove(object) : fleet.Put(std::move(object));
    });
  }

  // What was listed before stays: a restarting API server may answer 404 for a while.
  void Missing() override {
    if (kNodes || std::exchange(missing_, true)) return;
    Log(LogLevel::kWarning,
        "NFD's NodeFeature CRD is not installed; no node meets a spec that needs NFD's features "
        "until it is");
    source_.Enqueue([&source = source_] {
      source.features_listed_ = true;
      source.next_.nfd_installed = false;
    });
  }

 private:
  static constexpr bool kNodes = std::is_same_v<Object, NodeObject>;

  std::optional<Object> Read(absl::string_view json) {
    absl::StatusOr<Object> object;
    if constexpr (kNodes) {
      object = reader_.ReadNode(json);
    } else {
      object = reader_.ReadNodeFeature(json);
      if (object.ok() && !object->problem.ok()) {
        source_.malformed_.Increment();
        LogMalformed(*object);
      }
    }
    if (object.ok()) return *std::move(object);
    source_.malformed_.Increment();
    Log(LogLevel::kWarning, "an object is unreadable", {{"error", object.status().message()}});
    return std::nullopt;
  }

  Source& source_;
  ObjectReader reader_;
  std::vector<Object> listed_;
  bool missing_ = false;
};

struct Source::Feed {
  Feed(Source& source, kube::ApiClient& api, kube::Reflector::Options options,
       std::unique_ptr<kube::Store> objects)
      : store(std::move(objects)),
        watch(Completed(std::move(options), source), api, *store, source.registry_) {}
  Feed(Source& source, kube::ApiClient& api, const char* resource, const std::string& path,
       std::unique_ptr<kube::Store> objects, bool optional = false)
      : Feed(source, api, {.resource = resource, .path = path, .optional = optional},
             std::move(objects)) {}

  // REQUIRES: it is one of `requirement_feeds_`.
  RequirementStore& requirements() const { return static_cast<RequirementStore&>(*store); }
  // REQUIRES: it is one of `claim_feeds_`.
  ClaimStore& claims() const { return static_cast<ClaimStore&>(*store); }

  // REQUIRES: it is `profiles_`.
  ProfileStore& profiles() const { return static_cast<ProfileStore&>(*store); }
  // REQUIRES: it is `examiner_lease_`.
  ExaminerLeaseStore& lease() const { return static_cast<ExaminerLeaseStore&>(*store); }

  // REQUIRES: it is `lessons_`.
  LessonStore& lessons() const { return static_cast<LessonStore&>(*store); }
  // REQUIRES: it is `node_pools_` or `autoscaler_status_`.
  NameStore& names() const { return static_cast<NameStore&>(*store); }

  static kube::Reflector::Options Completed(kube::Reflector::Options options,
                                            const Source& source) {
    options.watch_timeout = source.next_.config->watch_timeout;
    return options;
  }

  std::unique_ptr<kube::Store> store;
  kube::Watch watch;
};

Source::Source(const config::ConfigPtr& config, metrics::Registry& registry)
    : registry_(registry),
      views_(std::make_shared<const View>(View{.config = config})),
      last_change_(registry.gauge({"nodefit_index_last_change_timestamp_seconds",
                                   "When the index last changed, in Unix time."})),
      malformed_(registry.counter(
          {"nodefit_malformed_objects_total", "Nodes and NodeFeatures that could not be read."})),
      requirements_(registry),
      requirement_stores_{requirements_,
                          [this] {
                            writer_.Nudge();
                            saver_.Nudge();
                          },
                          [this] { return ServerIsUp(); }},
      fleet_(pool_, config),
      next_(*views_.Latest()) {
  registry.AddCollector([this](const metrics::Registry::Report& report) {
    ReportIndexMetrics(*views_.Latest(), pool_.size(), report);
  });
}

Source::~Source() {
  version_loop_.RequestStop();
  for (Feed* feed : Feeds()) feed->watch.loop().RequestStop();
  // The feeds use each other, so all end before the first is destroyed.
  for (Feed* feed : Feeds()) feed->watch.loop().Stop();
  writer_.Stop();
  saver_.Stop();
  SaveRequirementLists();
}

std::vector<Source::Feed*> Source::Feeds() const {
  if (nodes_ == nullptr) return {};
  std::vector<Feed*> feeds = {nodes_.get(), features_.get()};
  for (const std::unique_ptr<Feed>& feed : requirement_feeds_) feeds.push_back(feed.get());
  for (const std::unique_ptr<Feed>& feed : claim_feeds_) feeds.push_back(feed.get());
  feeds.insert(feeds.end(), {profiles_.get(), examiner_lease_.get(), lessons_.get(),
                             node_pools_.get(), autoscaler_status_.get()});
  std::erase(feeds, nullptr);
  return feeds;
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
  fleet_.ReplaceAll(std::move(files.nodes));
  fleet_.ReplaceAll(std::move(files.features));
  for (RequirementObject& object : files.requirements) requirements_.Put(std::move(object));
  next_.gpu_claims.Add(files.claims);
  auto profiles = std::make_shared<Profiles>();
  for (profile::Profile& each : files.profiles) profiles->Put(std::move(each));
  next_.profiles = std::move(profiles);
  nodes_listed_ = features_listed_ = true;
  Write();
  StartWriter();
  return std::move(files.pods);
}

void Source::CreateFeeds(kube::ApiClient& api, Reading reading) {
  judges_heartbeats_ = true;
  nodes_ = std::make_unique<Feed>(*this, api, "nodes", kNodesPath,
                                  std::make_unique<ObjectStore<NodeObject>>(*this));
  features_ = std::make_unique<Feed>(*this, api, "nodefeatures", kNodeFeaturesPath,
                                     std::make_unique<ObjectStore<FeatureObject>>(*this));
  if (reading == Reading::kNodesOnly) return;
  profiles_ = std::make_unique<Feed>(*this, api, kProfilesResource, kProfilesPath,
                                     std::make_unique<ProfileStore>(Hooks()),
                                     /*optional=*/true);
  if (reading == Reading::kNodesAndProfiles) return;
  for (const bool cluster_wide : {false, true}) {
    auto store = std::make_unique<RequirementStore>(cluster_wide, requirement_stores_, registry_);
    const char* resource = store->resource();
    requirement_feeds_.push_back(std::make_unique<Feed>(
        *this, api, resource, absl::StrCat(kRequirementsApiPath, "/", resource), std::move(store),
        /*optional=*/true));
  }
  for (const bool of_templates : {false, true}) {
    claim_feeds_.push_back(ClaimFeed(api, of_templates, ""));
  }
}

void Source::WatchExaminerLease(kube::ApiClient& api) {
  const std::string& ns = next_.config->examiner.ns;
  const std::string leases = kube::LeasesPath(ns.empty() ? api.connection().default_namespace : ns);
  examiner_lease_ = std::make_unique<Feed>(
      *this, api, "examiner_lease",
      kube::WithQuery(leases, "fieldSelector", absl::StrCat("metadata.name=", kExaminerLease)),
      std::make_unique<ExaminerLeaseStore>(Clock::Real(), [this] { writer_.Nudge(); }),
      /*optional=*/true);
}

void Source::WatchLessons(kube::ApiClient& api) {
  const kube::ConfigMap config_map(api, next_.config->rollout.state_namespace, kLessonsConfigMap);
  lessons_ = std::make_unique<Feed>(*this, api, "lessons", config_map.WatchPath(),
                                    std::make_unique<LessonStore>(Hooks()),
                                    /*optional=*/true);
}

void Source::WatchAutoscalers(kube::ApiClient& api) {
  node_pools_ = std::make_unique<Feed>(*this, api, "nodepools", kNodePoolsPath,
                                       std::make_unique<NameStore>(Hooks()), /*optional=*/true);
  const kube::ConfigMap status(api, kAutoscalerStatusNamespace, kAutoscalerStatusName);
  autoscaler_status_ =
      std::make_unique<Feed>(*this, api, "autoscaler_status", status.WatchPath(),
                             std::make_unique<NameStore>(Hooks()), /*optional=*/true);
}

bool Source::NoteAutoscalers() {
  if (node_pools_ == nullptr) return true;
  const std::shared_ptr<const ObjectNames> pools = node_pools_->names().Latest();
  const std::shared_ptr<const ObjectNames> status = autoscaler_status_->names().Latest();
  next_.has_node_pools = !pools->names.empty();
  next_.has_autoscaler_status = !status->names.empty();
  return pools->listing != Listing::kAwaited && status->listing != Listing::kAwaited;
}

// Few of those who run a command may read them, and it learns from the Pods that it sees anyway.
void Source::ReadLessonsOnce(kube::ApiClient& api) {
  const kube::ConfigMap config_map(api, next_.config->rollout.state_namespace, kLessonsConfigMap);
  next_.lessons =
      std::make_shared<StoredLessons>(StoredLessons::From(config_map.Get().value_or(doc::Value())));
}

std::unique_ptr<Source::Feed> Source::ClaimFeed(kube::ApiClient& api, bool of_templates,
                                                const std::string& ns) {
  auto store = std::make_unique<ClaimStore>(of_templates, Hooks(), registry_);
  const auto path = [&](const char* version) {
    return absl::StrCat("/apis/resource.k8s.io/", version, ns.empty() ? "" : "/namespaces/",
                        net::Escape(ns), "/", store->resource());
  };
  // Before Kubernetes 1.34 the API has only the other versions, and those only if turned on.
  kube::Reflector::Options options{
      .resource = store->resource(),
      .path = path("v1"),
      .other_paths = {path("v1beta2"), path("v1beta1"), path("v1alpha3")},
      .optional = true,
      .absent_interval = absl::Seconds(30)};
  return std::make_unique<Feed>(*this, api, std::move(options), std::move(store));
}

absl::Status Source::ListClaimsOnce(kube::ApiClient& api, const std::string& own_namespace) {
  for (std::unique_ptr<Feed>& feed : claim_feeds_) {
    absl::Status status = feed->watch.reflector().List();
    if (absl::IsPermissionDenied(status) && !own_namespace.empty()) {
      feed = ClaimFeed(api, /*of_templates=*/feed != claim_feeds_[0], own_namespace);
      status = feed->watch.reflector().List();
    }
    if (status.ok() || feed->store->DoesWithout(status)) continue;
    return doc::WithContext(absl::StrCat("cannot list ", feed->claims().resource()), status);
  }
  return absl::OkStatus();
}

absl::Status Source::FetchServerVersion(kube::ApiClient& api) {
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value info,
                           api.Do({.path = "/version", .cancelled = &version_loop_.stopping()}));
  Enqueue(
      [this, version = ServerVersion::From(info).Effective()] { next_.server_version = version; });
  return absl::OkStatus();
}

absl::Status Source::LoadOnce(kube::ApiClient& api, Reading reading,
                              const std::string& own_namespace) {
  CreateFeeds(api, reading);
  NODEFIT_RETURN_IF_ERROR(doc::WithContext("cannot list Nodes", nodes_->watch.reflector().List()));
  if (const absl::Status status = features_->watch.reflector().List(); absl::IsNotFound(status)) {
    features_->store->Missing();
  } else if (!status.ok()) {
    return doc::WithContext("cannot list NodeFeatures", status);
  }
  for (std::unique_ptr<Feed>& feed : requirement_feeds_) {
    absl::Status status = feed->watch.reflector().List();
    if (absl::IsPermissionDenied(status) && feed == requirement_feeds_[0] &&
        !own_namespace.empty()) {
      feed = std::make_unique<Feed>(
          *this, api, kRequirementsResource,
          absl::StrCat(kRequirementsApiPath, "/namespaces/", net::Escape(own_namespace), "/",
                       kRequirementsResource),
          std::make_unique<RequirementStore>(false, requirement_stores_, registry_),
          /*optional=*/true);
      status = feed->watch.reflector().List();
      if (status.ok()) {
        Log(LogLevel::kWarning, "this account sees the ImageRequirements of one namespace only",
            {{"namespace", own_namespace}});
      }
    }
    if (status.ok() || feed->store->DoesWithout(status)) continue;
    return doc::WithContext("cannot list ImageRequirements", status);
  }
  NODEFIT_RETURN_IF_ERROR(ListClaimsOnce(api, own_namespace));
  if (profiles_ != nullptr) {
    const absl::Status status = profiles_->watch.reflector().List();
    if (!status.ok() && !profiles_->store->DoesWithout(status))
      return doc::WithContext("cannot list ImageProfiles", status);
  }
  if (reading == Reading::kAll) ReadLessonsOnce(api);
  NODEFIT_RETURN_IF_ERROR(FetchServerVersion(api));
  Write();
  StartWriter();
  return absl::OkStatus();
}

void Source::Follow(kube::ApiClient& api, const std::string& cache_dir, Reading reading) {
  CreateFeeds(api, reading);
  if (reading == Reading::kAll) {
    WatchExaminerLease(api);
    WatchLessons(api);
    if (next_.config->steering.enabled) WatchAutoscalers(api);
  }
  if (!cache_dir.empty()) {
    for (const std::unique_ptr<Feed>& feed : requirement_feeds_) {
      RequirementStore& store = feed->requirements();
      store.KeepIn(
          {absl::StrCat(cache_dir, "/", store.resource(), ".jsonl"), api.connection().server});
    }
    saver_.Start([this, next_save = SteadyNow()]() mutable {
      if (const absl::Time now = SteadyNow(); now < next_save) return next_save - now;
      const absl::Time start = SteadyNow();
      const bool saved = SaveRequirementLists();
      // However large the lists are and however often they change, this takes a tenth of the time.
      next_save = start + 10 * (SteadyNow() - start);
      return saved ? absl::Hours(1) : absl::Seconds(10);
    });
  }
  Write();  // No caller may see a View that does not await the requirements yet.
  StartWriter();
  version_loop_.Start(
      [this, &api] { return FetchServerVersion(api).ok() ? absl::Minutes(1) : absl::Seconds(1); });
  for (Feed* feed : Feeds()) {
    feed->watch.loop().Start([this, feed] { return Step(*feed); });
  }
}

bool Source::ServerIsUp() const {
  return std::min(nodes_->watch.reflector().healthy_since(),
                  features_->watch.reflector().healthy_since()) != absl::InfiniteFuture();
}

StoreHooks Source::Hooks() {
  return {[this] { writer_.Nudge(); }, [this] { return ServerIsUp(); }};
}

absl::Duration Source::Step(Feed& feed) {
  const bool was_up = ServerIsUp();
  const absl::Duration rest = feed.watch.reflector().Step();
  // A refusal of an optional resource can be believed now, and Pods may be waiting for that.
  if (!was_up && ServerIsUp()) {
    for (Feed* each : Feeds()) {
      if (each != nodes_.get() && each != features_.get()) each->watch.loop().Nudge();
    }
  }
  return rest;
}

bool Source::SaveRequirementLists() {
  absl::Status status;
  for (const std::unique_ptr<Feed>& feed : requirement_feeds_) {
    status.Update(feed->requirements().Save());
  }
  if (saving_failures_.IsNewFailure(status)) {
    Log(LogLevel::kWarning, "cannot save the list of requirements", {{"error", status.message()}});
  }
  return status.ok();
}

void Source::SetConfig(config::ConfigPtr config) {
  Enqueue([this, config = std::move(config)] {
    next_.config = config;
    fleet_.SetConfig(config);
  });
}

void Source::SetIsolatedPools(std::set<std::string> pools) {
  Enqueue([this, pools = std::move(pools)] {
    isolates_every_pool_ = false;
    fleet_.SetIsolatedPools(pools);
  });
}

void Source::SetUngated(std::string uid, std::optional<absl::Time> time) {
  Enqueue([this, uid = std::move(uid), time] {
    auto times = std::make_shared<View::Times>(*next_.ungated);
    times->erase(uid);
    if (time) times->emplace(uid, *time);
    next_.ungated = std::move(times);
  });
}

void Source::IsolateEveryPool() {
  Enqueue([this] { isolates_every_pool_ = true; });
}

void Source::Flush() {
  const auto published = std::make_shared<std::promise<void>>();
  const std::future<void> done = published->get_future();
  // The inner change runs in the next batch, which begins only once this one is published.
  Enqueue([this, published] { Enqueue([published] { published->set_value(); }); });
  done.wait();
}

absl::Time Source::NodesHealthySince() const {
  return nodes_ != nullptr ? nodes_->watch.reflector().healthy_since() : absl::InfiniteFuture();
}

void Source::Enqueue(std::function<void()> change) {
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
  next_.index = fleet_.Publish();
  next_.has_node_features = fleet_.has_node_features();
  next_.some_node_declares = fleet_.some_node_declares();
  next_.platforms = fleet_.Platforms();
  if (!isolates_every_pool_) return;
  std::set<std::string> pools;
  matcher::ForEachSlot(next_.index->Occupied(),
                       [&](matcher::Slot slot) { pools.emplace(PoolOf(next_.index->node(slot))); });
  fleet_.SetIsolatedPools(std::move(pools));
  next_.index = fleet_.Publish();
}

void Source::NoteRequirementLists() {
  using enum RequirementStore::Knowledge;
  next_.lacks_requirements = next_.awaits_requirements = false;
  for (const std::unique_ptr<Feed>& feed : requirement_feeds_) {
    const RequirementStore::Knowledge known = feed->requirements().knowledge();
    next_.lacks_requirements |= known == kNothing || known == kSavedList;
    next_.awaits_requirements |= known == kNothing;
  }
}

void Source::Write() {
  std::vector<std::function<void()>> changes;
  {
    const MutexLock lock(queue_mutex_);
    changes.swap(queue_);
  }
  fleet_.AdvanceTo(SteadyNow());
  for (const std::function<void()>& change : changes) change();
  if (judges_heartbeats_ && SteadyNow() >= next_heartbeat_check_) {
    fleet_.SetStaleBefore(absl::Now() - next_.config->declared.stale_after);
    next_heartbeat_check_ = SteadyNow() + absl::Milliseconds(500);
  }
  // In this order, so that a list that has ended the wait is in the same View.
  NoteRequirementLists();
  next_.requirements = requirements_.InForce();
  next_.requirement_room = requirements_.Room();
  if (!claim_feeds_.empty()) {
    next_.gpu_claims.claims = claim_feeds_[0]->claims().Latest();
    next_.gpu_claims.templates = claim_feeds_[1]->claims().Latest();
  }
  if (profiles_ != nullptr) next_.profiles = profiles_->profiles().Latest();
  if (lessons_ != nullptr) next_.lessons = lessons_->lessons().Latest();
  next_.examiner_runs = examiner_lease_ != nullptr && examiner_lease_->lease().is_held() &&
                        next_.profiles->listing == Listing::kDone;
  next_.synced = NoteAutoscalers() && nodes_listed_ && features_listed_ &&
                 !next_.awaits_requirements && next_.profiles->listing != Listing::kAwaited &&
                 next_.lessons->listing != Listing::kAwaited;
  if (next_.synced) PublishIndex();

  const ViewPtr last = views_.Latest();
  if (next_.index != last->index) {
    auto machines = std::make_shared<MachineKinds>(*next_.machines);
    machines->Update(*next_.index);
    next_.machines = std::move(machines);
  }
  if (next_ == *last) return;
  if (next_.index != last->index) last_change_.SetToCurrentTime();
  views_.Publish(std::make_shared<const View>(next_));
  if (next_.synced && !last->synced) {
    Log(LogLevel::kInfo, "the index is synced", {{"nodes", next_.index->node_count()}});
  }
}

}  // namespace nodefit::cluster
