#include "extender/cli/draft/drafter.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "extender/cli/draft/held_signals.h"
#include "extender/cli/draft/output.h"
#include "extender/cli/draft/sources.h"
#include "extender/config/load.h"
#include "extender/images/analysis/analyze.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "matcher/base/mutex.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::draft {
namespace {

using analysis::ImageFindings;

// Empty for none.
std::string CacheFolder(const Question& question) {
  if (question.no_cache) return "";
  if (!question.cache_folder.empty()) return question.cache_folder;
  const std::string chosen = Environment("XDG_CACHE_HOME");
  if (!chosen.empty()) return chosen + "/nodefit/drafts";
  const std::string home = Environment("HOME");
  return home.empty() ? "" : home + "/.cache/nodefit/drafts";
}

class Drafter {
 public:
  // `request` has all but what differs between images.
  Drafter(const Question& question, const config::Config& config, const Sources& sources,
          const oci::Access& access, const analysis::Request& request, const Progress& progress)
      : question_(question),
        config_(config),
        sources_(sources),
        access_(access),
        request_(request),
        progress_(progress),
        cache_(CacheFolder(question)) {}

  Drafts DraftAll() && {
    drafts_.failures.assign(sources_.uses().errors().begin(), sources_.uses().errors().end());
    for (const auto& [ns, uses] : sources_.uses().by_namespace()) {
      for (const auto& [name, use] : uses) unread_[name].push_back(&use);
    }
    for (const auto& [ns, uses] : sources_.uses().by_namespace()) DraftNamespace(ns, uses);
    if (const absl::Status error = cache_.write_error(); !error.ok())
      Log(LogLevel::kWarning, "results are not kept", {{"error", error.message()}});
    return std::move(drafts_);
  }

 private:
  bool named_by_user() const { return !question_.images.empty(); }

  void DraftNamespace(const std::string& ns, const ImageUses::OfNamespace& uses) {
    const std::string where = ns.empty() ? "" : " in namespace " + Printable(ns);
    std::map<const ImageUse*, ImageFindings> read;
    for (const auto& [name, use] : uses) {
      if (HeldSignals::arrived()) return;
      if (!use.is_pulled) {
        drafts_.left_out.push_back(absl::StrCat(name, where, ": its imagePullPolicy is Never"));
      } else if (!named_by_user() && !config_.RuleFor(use.reference).LooksUp()) {
        drafts_.left_out.push_back(
            absl::StrCat(name, where, ": the config says not to look it up"));
      } else if (absl::StatusOr<ImageFindings> findings = Read(ns, use); findings.ok()) {
        read[&use] = *std::move(findings);
      } else {
        drafts_.failures.push_back(absl::StrCat(name, where, ": ", findings.status().message()));
      }
    }
    for (const auto& [name, use] : uses) {
      if (!read.contains(&use)) continue;
      const std::vector<const ImageUse*> affected =
          named_by_user() ? std::vector{&use} : UsesMatching(use, uses);
      if (!std::all_of(affected.begin(), affected.end(),
                       [&](const ImageUse* each) { return read.contains(each); })) {
        drafts_.left_out.push_back(absl::StrCat(
            name, where,
            ": its requirement would also apply to a pinned digest that was not read"));
        continue;
      }
      ImageDraft& draft =
          drafts_.images.emplace_back(ImageDraft{ns, use.reference, read[&use].digest});
      for (const ImageUse* each : affected) AddPods(*each, read[each], draft);
      for (const std::string& object : PossibleObjectNames(draft)) {
        if (sources_.HasDraftedObject(ns, object)) draft.earlier_objects.insert(object);
      }
    }
  }

  void AddPods(const ImageUse& use, const ImageFindings& findings, ImageDraft& draft) const {
    draft.has_other_platforms |= findings.has_other_platforms;
    for (const analysis::ManifestFindings& manifest : findings.manifests) {
      for (const std::set<size_t>& pod : use.pods) {
        std::vector<const Findings*> containers;
        containers.reserve(pod.size());
        for (const size_t position : pod) containers.push_back(&manifest.by_container[position]);
        draft.AddPod(manifest.platform, containers, question_.trust_hints);
      }
    }
  }

  absl::StatusOr<ImageFindings> Read(const std::string& ns, const ImageUse& use) {
    analysis::Request request = request_;
    // Other namespaces' commands are examined too, so that the layers are downloaded only once.
    // Each namespace then finds its own in the cache, once its secrets have opened the manifest.
    request.containers = use.containers;
    const std::string name = use.reference.ToString();
    std::vector<const ImageUse*>& unread = unread_[name];
    std::erase(unread, &use);
    for (const ImageUse* other : unread) {
      request.containers.insert(request.containers.end(), other->containers.begin(),
                                other->containers.end());
    }
    progress_(name);
    request.on_bytes = [&](const matcher::Platform& platform, uint64_t done, uint64_t total) {
      constexpr uint64_t kMegabyte = 1'000'000;
      Show(name, platform,
           absl::StrCat(done / kMegabyte, " of ", (total + kMegabyte - 1) / kMegabyte, " MB"));
    };
    request.on_file = [&](const matcher::Platform& platform, analysis::Activity activity,
                          const std::string& path) {
      constexpr std::array<const char*, 3> kVerbs = {"reading ", "scanning ", "emulating "};
      Show(name, platform, kVerbs[static_cast<size_t>(activity)] + path);
    };
    std::vector<std::string> secrets;
    if (config_.MayReadPullSecrets(ns))
      secrets.assign(use.pull_secrets.begin(), use.pull_secrets.end());
    absl::StatusOr<ImageFindings> findings = analysis::Analyze(
        access_.To(config_.registries, use.reference, ns, secrets, request.cancelled), request,
        cache_);
    if (findings.ok()) unread.clear();
    return findings;
  }

  void Show(const std::string& image, const matcher::Platform& platform, const std::string& text) {
    const std::string line = absl::StrCat(image, " ", Printable(platform.ToString()), ": ", text);
    const MutexLock lock(mutex_);
    if (std::exchange(shown_, line) != line) progress_(line);
  }

  const Question& question_;
  const config::Config& config_;
  const Sources& sources_;
  const oci::Access& access_;
  const analysis::Request& request_;
  const Progress& progress_;
  analysis::Cache cache_;
  std::map<std::string, std::vector<const ImageUse*>> unread_;  // By the image's name.
  Drafts drafts_;
  Mutex mutex_;
  std::string shown_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<Drafts> Draft(const Question& question, const Progress& progress) {
  NODEFIT_ASSIGN_OR_RETURN(const config::ConfigPtr config, config::Load(question.config_file));
  NODEFIT_ASSIGN_OR_RETURN(const Sources sources, Sources::Read(question, *config));
  const oci::Access::Options how{.images_named_by_user = !question.images.empty(),
                                 .plain_http = question.plain_http,
                                 .ca_file = question.ca_file,
                                 .read_secret = std::bind_front(&Sources::Secret, &sources)};
  NODEFIT_ASSIGN_OR_RETURN(const oci::Access access, oci::Access::Open(how));
  analysis::Request request{.checks_architecture = config->check_platform,
                            .cancelled = &HeldSignals::arrived()};
  if (!question.platform.empty()) {
    const absl::StatusOr<matcher::Platform> platform =
        matcher::Platform::Parse(question.platform, "");
    if (!platform.ok()) return doc::WithContext("--platform", platform.status());
    request.platform = *platform;
  }
  // Only emulation leaves files behind when the process is killed.
  std::optional<HeldSignals> signals;
  std::optional<analysis::Emulator> emulator;
  if (question.emulate) {
    signals.emplace();
    NODEFIT_ASSIGN_OR_RETURN(analysis::Emulator found, analysis::Emulator::Find(request.cancelled));
    request.emulator = &emulator.emplace(std::move(found));
  }
  return Drafter(question, *config, sources, access, request, progress).DraftAll();
}

}  // namespace nodefit::draft
