#include "extender/config/load.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pem.h"
#include "extender/registry/oci/machine_credentials.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/reader.h"
#include "matcher/gardener/gardener_file.h"
#include "matcher/gardener/landscape.h"
#include "matcher/needs/image_needs.h"
#include "matcher/needs/image_pattern.h"
#include "matcher/spec/parse.h"

namespace nodefit::config {
namespace {

using doc::Value;

class ConfigParser {
 public:
  // With `served`, files come from that map of their contents and never from the disk.
  explicit ConfigParser(const std::string& path, const Value* served = nullptr)
      : path_(path), served_(served), read_(path) {
    config_.registries.docker_config_file = oci::DefaultDockerConfigFile();
  }

  absl::StatusOr<ConfigPtr> Parse(std::string bytes) && {
    NoteFile(path_, bytes);
    NODEFIT_ASSIGN_OR_RETURN(const Value root, doc::ParseDocument(std::move(bytes), path_));
    ReadRoot(root);
    NODEFIT_RETURN_IF_ERROR(read_.status());
    return std::move(*this).Finish();
  }

  ConfigPtr Finish() && {
    config_.fingerprint = Sha256(digests_).substr(0, 12);
    return std::make_shared<const Config>(std::move(config_));
  }

 private:
  void NoteFile(const std::string& path, absl::string_view bytes) {
    digests_ += config_.files[path] = Sha256(bytes);
  }

  std::string PathOf(const Value& name) { return RelativeTo(path_, read_.Text(name)); }

  absl::StatusOr<std::string> ServedFile(absl::string_view name) const {
    for (const char* folder : {"/etc/nodefit/", "./"}) absl::ConsumePrefix(&name, folder);
    if (const Value* file = served_->Find(name)) return file->text();
    return absl::NotFoundError(Quoted(name) +
                               " is not in the ConfigMap, and no local file is read");
  }

  // The contents of the file that `name` names.
  std::string FileOf(const Value& name) {
    absl::StatusOr<std::string> bytes =
        served_ != nullptr ? ServedFile(read_.Text(name)) : ReadFile(PathOf(name));
    read_.Check(name, bytes.status());
    if (!bytes.ok()) return "";
    NoteFile(PathOf(name), *bytes);
    return *std::move(bytes);
  }

  // Gives nothing, and fails at `where`, if `result` is an error.
  template <typename T>
  std::optional<T> Take(const Value& where, absl::StatusOr<T> result) {
    read_.Check(where, result.status());
    if (!result.ok()) return std::nullopt;
    return *std::move(result);
  }

  Value DocumentOf(const Value& name, decltype(&doc::ParseDocument) parse = doc::ParseDocument) {
    return Take(name, parse(FileOf(name), PathOf(name))).value_or(Value());
  }

  Mode ReadMode(const Value& value) {
    return static_cast<Mode>(read_.Choice(value, {"Enforce", "Audit"}));
  }

  std::optional<matcher::Version> ReadVersion(const Value& value) {
    const std::string text = read_.Text(value);
    const std::optional<matcher::Version> version = matcher::Version::Parse(text);
    if (!text.empty() && (!version || version->given < 2)) {
      read_.Fail(value, absl::StrCat("expected a version such as 1.36, found ", Quoted(text)));
    }
    return version;
  }

  void ReadRoot(const Value& root) {
    read_.Map(root, {"apiVersion",
                     "kind",
                     "mode",
                     "exemptNamespaces",
                     "exemptPriorityClasses",
                     "schedulerNames",
                     "checkPlatform",
                     "reportDrift",
                     "watchTimeout",
                     "coverageInterval",
                     "declaredFeatures",
                     "infer",
                     "nodeFeatures",
                     "images",
                     "registries",
                     "lookups",
                     "waking",
                     "rollout",
                     "steering",
                     "examiner",
                     "repair",
                     "gardener"});
    for (const auto& [key, wanted] :
         {std::pair("apiVersion", "nodefit.io/v1alpha1"), std::pair("kind", "Config")}) {
      if (root[key].is_null())
        read_.Fail(root.place(), absl::StrCat("add \"", key, ": ", wanted, "\""));
      read_.Choice(root[key], {wanted});
    }
    config_.mode = ReadMode(root["mode"]);
    if (!root["exemptNamespaces"].is_null()) {
      config_.exempt_namespaces = read_.Texts(root["exemptNamespaces"]);
    }
    if (!root["exemptPriorityClasses"].is_null()) {
      config_.exempt_priority_classes = read_.Texts(root["exemptPriorityClasses"]);
    }
    config_.scheduler_names = read_.Texts(root["schedulerNames"]);
    config_.check_platform = read_.Bool(root["checkPlatform"], true);
    config_.report_drift = read_.Bool(root["reportDrift"], true);
    config_.watch_timeout =
        read_.Duration(root["watchTimeout"], config_.watch_timeout, absl::Seconds(2));
    config_.coverage_interval =
        read_.Duration(root["coverageInterval"], config_.coverage_interval, absl::ZeroDuration());

    const Value& features = read_.Map(root["nodeFeatures"], {"nfdNamespace", "namespaces"});
    config_.node_features = {
        read_.Text(features["nfdNamespace"], config_.node_features.nfd_namespace),
        read_.Texts(features["namespaces"])};

    const Value& waking =
        read_.Map(root["waking"], {"enabled", "percentageOfNodesToScore", "perSecond"});
    config_.waking = {read_.Bool(waking["enabled"], true),
                      read_.Integer(waking["percentageOfNodesToScore"], 0, 0, 100),
                      read_.Real(waking["perSecond"], config_.waking.per_second, 0.1, 10'000)};

    ReadDeclared(root["declaredFeatures"]);
    ReadInfer(root["infer"]);
    for (const Value& rule : read_.List(root["images"])) ReadImageRule(rule);
    if (served_ == nullptr) {
      ReadRegistries(root["registries"]);
      ReadLookups(root["lookups"]);
    }
    ReadRollout(root["rollout"]);
    ReadSteering(root["steering"]);
    ReadExaminer(root["examiner"]);
    ReadRepair(root["repair"]);
    WarnOfModesInVain();
    if (!root["gardener"].is_null()) ReadGardener(root["gardener"]);
  }

  void ReadInfer(const Value& section) {
    read_.Map(section, {"enabled", "cuda", "presumeFor"});
    config_.infer.presume_for =
        read_.Duration(section["presumeFor"], config_.infer.presume_for, absl::Seconds(1));
    config_.infer.enabled = read_.Bool(section["enabled"], true);
    // To YAML 1.1 an unquoted Off is a boolean, so Helm and kubectl pass it on as false.
    config_.infer.cuda = section["cuda"].AsBool() == false
                             ? matcher::CudaMode::kOff
                             : static_cast<matcher::CudaMode>(read_.Choice(
                                   section["cuda"], {"MajorGap", "Exact", "Prefer", "Off"}));
  }

  void ReadDeclared(const Value& section) {
    read_.Map(section, {"infer", "kubernetesVersion", "custom", "draining", "staleAfter"});
    Config::Declared& declared = config_.declared;
    declared.infer = read_.Bool(section["infer"], true);
    declared.kubernetes_version = ReadVersion(section["kubernetesVersion"]);
    declared.stale_after =
        read_.Duration(section["staleAfter"], declared.stale_after, absl::Seconds(1));
    std::set<std::string> custom_names;
    for (const Value& entry : read_.List(section["custom"])) {
      matcher::DeclaredFeature feature = ReadCustomFeature(entry);
      if (!custom_names.insert(feature.name).second) read_.Fail(entry["name"], "listed twice");
      declared.catalog.Add(std::move(feature));
    }
    declared.draining = read_.Texts(section["draining"]);
    for (const Value& name : section["draining"].items()) {
      if (declared.catalog.Find(name.text()) != nullptr) continue;
      read_.Fail(name, absl::StrCat("unknown feature ", Quoted(name.text()), "; ",
                                    Suggest(name.text(), declared.catalog.Names())));
    }
  }

  matcher::DeclaredFeature ReadCustomFeature(const Value& entry) {
    read_.Map(entry, {"name", "when", "maxVersion"});
    matcher::DeclaredFeature feature{.name = read_.RequiredText(entry, "name"),
                                     .max_version = ReadVersion(entry["maxVersion"]),
                                     .custom = true};
    if (!matcher::IsDeclaredFeatureName(feature.name)) {
      read_.Fail(entry["name"], "expected a name such as MyFeature or MyFeature/part");
    }
    for (const Value& condition : read_.List(entry["when"])) {
      read_.Map(condition, {"path", "equals"});
      matcher::PodCondition& added = feature.scheduling.emplace_back();
      added.path = read_.RequiredText(condition, "path");
      read_.Check(condition["path"], matcher::PodCondition::ValidatePath(added.path));
      if (!condition["equals"].is_null()) added.equals = read_.Text(condition["equals"]);
    }
    return feature;
  }

  void CheckImagePattern(const Value& value) {
    read_.Check(value, matcher::CheckImagePattern(value.text()));
    if (matcher::SeemsToLackHost(value.text())) {
      config_.warnings.push_back({matcher::kLacksHostAdvice, "match", value.text()});
    }
  }

  void ReadImageRule(const Value& entry) {
    read_.Map(entry, {"match", "skip", "requireSpec", "onLookupFailure", "specFile", "lookUp"});
    ImageRule& rule = config_.images.emplace_back(
        ImageRule{.match = read_.RequiredText(entry, "match"),
                  .skip = read_.Bool(entry["skip"], false),
                  .require_spec = read_.Bool(entry["requireSpec"], false),
                  .hold_on_failure = read_.Choice(entry["onLookupFailure"], {"Allow", "Hold"}) == 1,
                  .look_up = read_.Bool(entry["lookUp"], false)});
    CheckImagePattern(entry["match"]);
    const Value& file = entry["specFile"];
    if (rule.skip &&
        (rule.require_spec || rule.hold_on_failure || rule.look_up || !file.is_null())) {
      read_.Fail(entry["skip"], "cannot be combined with requireSpec, Hold, specFile or lookUp");
    }
    if (rule.LooksUp() && !rule.look_up && !entry["lookUp"].is_null() && file.is_null()) {
      config_.warnings.push_back(
          {"lookUp: false has no effect without a specFile; to call no registry, use skip: true",
           "match", rule.match});
    }
    if (file.is_null()) return;
    if (std::optional<matcher::Spec> spec =
            Take(file, matcher::ParseSpec(FileOf(file), PathOf(file)))) {
      rule.spec_file = matcher::ImageNeeds::OfSpec(*std::move(spec));
    }
  }

  std::string ReadHost(const Value& value) {
    const std::string host = read_.Text(value);
    if (!matcher::IsHost(host)) {
      read_.Fail(value, absl::StrCat("expected host[:port], without a scheme or path, found ",
                                     Quoted(host)));
    }
    return matcher::CanonicalHost(host);
  }

  oci::Mirror ReadMirror(const Value& value) {
    const std::string text = read_.Text(value);
    const std::pair<std::string, absl::string_view> parts =
        absl::StrSplit(absl::StripSuffix(text, "/"), absl::MaxSplits('/', 1));
    std::string prefix = parts.second.empty() ? "" : absl::StrCat(parts.second, "/");
    // containerd's override_path has the API's own root in front.
    if (absl::StartsWith(prefix, "v2/")) prefix.erase(0, 3);
    if (!matcher::IsHost(parts.first) ||
        !matcher::Reference::Parse(absl::StrCat("mirror.example/", prefix, "image")).ok()) {
      read_.Fail(value, absl::StrCat("expected host[:port][/path], without a scheme, found ",
                                     Quoted(text)));
    }
    return {matcher::CanonicalHost(parts.first), prefix};
  }

  void ReadRegistries(const Value& list) {
    std::map<std::string, oci::HostSettings>& hosts = config_.registries.hosts;
    for (const Value& entry : read_.List(list)) {
      read_.Map(entry, {"host", "plainHTTP", "mirrors", "caFile", "proxy"});
      read_.RequiredText(entry, "host");
      oci::HostSettings settings{.plain_http = read_.Bool(entry["plainHTTP"], false),
                                 .proxy = read_.Text(entry["proxy"])};
      for (const Value& mirror : read_.List(entry["mirrors"])) {
        settings.mirrors.push_back(ReadMirror(mirror));
      }
      if (!entry["caFile"].is_null()) {
        settings.ca_pem = FileOf(entry["caFile"]);
        if (!HoldsWholeCertificates(settings.ca_pem)) {
          read_.Fail(entry["caFile"], "the file holds no PEM certificate, or a damaged one");
        }
      }
      if (!hosts.emplace(ReadHost(entry["host"]), std::move(settings)).second) {
        read_.Fail(entry["host"], "listed twice");
      }
    }
    // A mirror without an entry of its own has the CA and proxy of the host that names it.
    for (const auto& [host, settings] : std::map(hosts)) {
      for (const oci::Mirror& mirror : settings.mirrors) {
        hosts.emplace(mirror.host,
                      oci::HostSettings{.ca_pem = settings.ca_pem, .proxy = settings.proxy});
      }
    }
  }

  void ReadLookups(const Value& section) {
    read_.Map(section, {"refreshInterval", "timeout", "patience", "tagsTrustedFor", "maxPerHost",
                        "allowedHosts", "pullSecrets", "dockerConfigFile", "credentialProviders"});
    Config::Lookups& lookups = config_.lookups;
    oci::Settings& settings = config_.registries;
    lookups.refresh_interval =
        read_.Duration(section["refreshInterval"], lookups.refresh_interval, absl::Seconds(1));
    lookups.patience = read_.Duration(section["patience"], lookups.patience, absl::ZeroDuration());
    lookups.tags_trusted_for = read_.Duration(section["tagsTrustedFor"], lookups.tags_trusted_for,
                                              absl::Milliseconds(100));
    lookups.max_per_host = read_.Integer(section["maxPerHost"], lookups.max_per_host, 1, 64);
    settings.timeout =
        read_.Duration(section["timeout"], settings.timeout, absl::Milliseconds(100));
    settings.allowed_hosts = read_.Texts(section["allowedHosts"]);
    const Value& secrets = read_.Map(section["pullSecrets"], {"enabled", "namespaces"});
    lookups.pull_secrets = read_.Bool(secrets["enabled"], true);
    lookups.pull_secret_namespaces = read_.Texts(secrets["namespaces"]);
    if (!section["dockerConfigFile"].is_null()) {
      settings.docker_config_file = PathOf(section["dockerConfigFile"]);
    }

    const Value& plugins = read_.Map(section["credentialProviders"], {"configFile", "binDir"});
    if (plugins.is_null()) return;
    read_.RequiredText(plugins, "configFile");
    read_.RequiredText(plugins, "binDir");
    const Value& file = plugins["configFile"];
    settings.credential_providers =
        Take(file, oci::ParseCredentialProviders(DocumentOf(file), PathOf(file),
                                                 PathOf(plugins["binDir"])))
            .value_or(std::vector<oci::CredentialProvider>());
  }

  ModeMap ReadModes(const Value& map) {
    ModeMap modes;
    for (const Value& entry : read_.Map(map).members()) {
      if (entry.is_null()) read_.Fail(entry, "expected Enforce or Audit");
      if (!modes.emplace(entry.key(), ReadMode(entry)).second) read_.Fail(entry, "listed twice");
    }
    return modes;
  }

  // A rejection stands only where both the pool and the namespace enforce, so Enforce on one side
  // is in vain while the other side audits everything.
  void WarnOfModesInVain() {
    const auto says_enforce = [](const auto& each) { return each.second == Mode::kEnforce; };
    if (std::ranges::none_of(config_.rollout.pool_modes, says_enforce) &&
        std::ranges::none_of(config_.rollout.namespace_modes, says_enforce)) {
      return;
    }
    const auto warn = [this](const char* remedy) {
      config_.warnings.push_back(
          {"this config never enforces anything: a rejection stands only where both the pool and "
           "the namespace say Enforce",
           "remedy", remedy});
    };
    if (!config_.SomeNamespaceEnforces()) {
      warn(
          "every namespace is in Audit or exempt; set rollout.namespaceModes, such as {'*': "
          "Enforce}");
    } else if (!config_.SomePoolEnforces()) {
      warn("every pool is in Audit; set rollout.poolModes, such as {'*': Enforce}");
    }
  }

  void ReadRollout(const Value& section) {
    read_.Map(section, {"poolLabels", "poolModes", "namespaceModes", "state", "isolation"});
    Config::Rollout& rollout = config_.rollout;
    if (!section["poolLabels"].is_null()) rollout.pool_labels = read_.Texts(section["poolLabels"]);
    rollout.pool_modes = ReadModes(section["poolModes"]);
    rollout.namespace_modes = ReadModes(section["namespaceModes"]);
    const Value& state = read_.Map(section["state"], {"namespace", "name"});
    rollout.state_namespace = read_.Text(state["namespace"]);
    rollout.state_name = read_.Text(state["name"], rollout.state_name);
    const Value& isolation = read_.Map(section["isolation"], {"minStaleNodes", "minStaleShare"});
    rollout.isolation_min_nodes =
        read_.Integer(isolation["minStaleNodes"], rollout.isolation_min_nodes, 1, 1'000'000);
    rollout.isolation_min_share =
        read_.Real(isolation["minStaleShare"], rollout.isolation_min_share, 0, 1);
  }

  void ReadExaminer(const Value& section) {
    read_.Map(section, {"namespace", "leaseDuration", "perMinute", "cacheMegabytes"});
    Config::Examiner& examiner = config_.examiner;
    examiner = {read_.Text(section["namespace"]),
                read_.Duration(section["leaseDuration"], examiner.lease_duration, absl::Seconds(2)),
                read_.Real(section["perMinute"], examiner.per_minute, 0.1, 60'000),
                read_.Integer(section["cacheMegabytes"], examiner.cache_megabytes, 1, 1 << 24)};
  }

  void ReadRepair(const Value& section) {
    read_.Map(section, {"learn", "evict", "perMinute"});
    config_.repair = {read_.Bool(section["learn"], true), read_.Bool(section["evict"], true),
                      read_.Integer(section["perMinute"], config_.repair.per_minute, 1, 1000)};
  }

  void ReadSteering(const Value& section) {
    read_.Map(section, {"enabled", "namespace", "namespaceSelector", "forecastPools", "maxNeeds",
                        "clusterAutoscaler", "featureTimeout", "keepUnusedFor", "leaseDuration"});
    Config::Steering& steering = config_.steering;
    steering.enabled = read_.Bool(section["enabled"], false);
    steering.ns = read_.Text(section["namespace"]);
    steering.namespace_selector = read_.Text(section["namespaceSelector"]);
    for (const Value& pool : read_.List(section["forecastPools"])) {
      const std::string name = read_.Text(pool);
      if (name.empty() || absl::StrContains(name, '*'))
        read_.Fail(pool, "expected the name of one pool");
      steering.forecast_pools.insert(name);
    }
    if (!section["clusterAutoscaler"].is_null())
      steering.cluster_autoscaler = read_.Bool(section["clusterAutoscaler"], false);
    steering.max_needs = read_.Integer(section["maxNeeds"], steering.max_needs, 2, 1000);
    steering.feature_timeout =
        read_.Duration(section["featureTimeout"], steering.feature_timeout, absl::Seconds(1));
    steering.keep_unused_for =
        read_.Duration(section["keepUnusedFor"], steering.keep_unused_for, absl::Seconds(1));
    steering.lease_duration =
        read_.Duration(section["leaseDuration"], steering.lease_duration, absl::Seconds(2));
  }

  void ReadGardener(const Value& section) {
    read_.Map(section, {"cloudProfileFile", "shootFile"});
    read_.RequiredText(section, "cloudProfileFile");
    read_.RequiredText(section, "shootFile");
    const Value profile = DocumentOf(section["cloudProfileFile"], matcher::FindCloudProfile);
    const Value shoot = DocumentOf(section["shootFile"], matcher::FindShoot);
    if (std::optional<matcher::Landscape> landscape = Take(
            section, matcher::Landscape::Create(profile, PathOf(section["cloudProfileFile"]), shoot,
                                                PathOf(section["shootFile"]), absl::Now()))) {
      for (const std::string& problem : landscape->problems()) {
        config_.warnings.push_back(
            {"a Gardener pool's nodes have no capabilities", "error", problem});
      }
      config_.gardener = std::make_shared<const matcher::Landscape>(*std::move(landscape));
    }
  }

  std::string path_;
  const Value* served_;
  doc::Reader read_;
  Config config_;
  std::string digests_;
};

}  // namespace

absl::StatusOr<ConfigPtr> Load(const std::string& path) {
  if (path.empty()) return ConfigParser(path).Finish();
  NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return Parse(std::move(bytes), path);
}

absl::StatusOr<ConfigPtr> Parse(std::string bytes, const std::string& path) {
  return ConfigParser(path).Parse(std::move(bytes));
}

absl::StatusOr<ConfigPtr> ParseServed(const Value& data, const std::string& name) {
  return ConfigParser(name + "/config.yaml", &data).Parse(data["config.yaml"].text());
}

void LogWarnings(const Config& config) {
  for (const Config::Warning& warning : config.warnings) {
    Log(LogLevel::kWarning, warning.message, {{warning.key, warning.value}});
  }
}

bool FilesChanged(const Config& config) {
  return std::any_of(config.files.begin(), config.files.end(), [](const auto& file) {
    const absl::StatusOr<std::string> bytes = ReadFile(file.first);
    return !bytes.ok() || Sha256(*bytes) != file.second;
  });
}

}  // namespace nodefit::config
