#include "extender/cli/draft/drafter.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "extender/cli/draft/output.h"
#include "extender/cli/draft/sources.h"
#include "extender/config/load.h"
#include "extender/images/analysis/analyze.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::draft {
namespace {

absl::StatusOr<ImageReader::Options> ReaderOptions(const Question& question,
                                                   const Progress& progress) {
  ImageReader::Options options{.progress = progress};
  if (!question.platform.empty()) {
    const absl::StatusOr<matcher::Platform> platform =
        matcher::Platform::Parse(question.platform, "");
    if (!platform.ok()) return doc::WithContext("--platform", platform.status());
    options.platform = *platform;
  }
  if (!question.no_cache) {
    options.cache_folder =
        question.cache_folder.empty() ? DefaultCacheFolder() : question.cache_folder;
  }
  if (question.emulate) {
    NODEFIT_ASSIGN_OR_RETURN(options.emulator, Emulator::Find());
  }
  return options;
}

class Drafter {
 public:
  Drafter(const Question& question, const config::Config& config, std::string ca_pem,
          const Sources& sources, ImageReader::Options options)
      : question_(question),
        config_(config),
        ca_pem_(std::move(ca_pem)),
        sources_(sources),
        reader_(std::move(options)) {}

  Drafts DraftAll() && {
    drafts_.failures.assign(sources_.uses().errors().begin(), sources_.uses().errors().end());
    for (const auto& [ns, uses] : sources_.uses().by_namespace()) {
      for (const auto& [name, use] : uses) unread_[name].push_back(&use);
    }
    for (const auto& [ns, uses] : sources_.uses().by_namespace()) DraftNamespace(ns, uses);
    return std::move(drafts_);
  }

 private:
  bool named_by_user() const { return !question_.images.empty(); }

  void DraftNamespace(const std::string& ns, const ImageUses::OfNamespace& uses) {
    const std::string where = ns.empty() ? "" : " in namespace " + Printable(ns);
    std::map<const ImageUse*, ImageFindings> read;
    for (const auto& [name, use] : uses) {
      if (!named_by_user() && !config_.RuleFor(use.reference).LooksUp()) {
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
    for (const ManifestFindings& manifest : findings.manifests) {
      for (const std::set<size_t>& pod : use.pods) {
        std::vector<const Findings*> containers;
        containers.reserve(pod.size());
        for (const size_t position : pod) containers.push_back(&manifest.by_container[position]);
        draft.AddPod(manifest.platform, containers, question_.trust_hints);
      }
    }
  }

  absl::StatusOr<ImageFindings> Read(const std::string& ns, const ImageUse& use) {
    oci::Keyring keyring;
    absl::Status secrets;
    for (const std::string& name : use.pull_secrets) {
      if (!config_.MayReadPullSecrets(ns)) break;
      const absl::StatusOr<doc::Value> secret = sources_.Secret(ns, name);
      secrets.Update(
          doc::WithContext("pull secret " + Quoted(name),
                           secret.ok() ? keyring.AddPullSecret(*secret) : secret.status()));
    }
    // Other namespaces' commands are examined too, so that the layers are downloaded only once.
    // Each namespace then finds its own in the cache, once its secrets have opened the manifest.
    std::vector<doc::Value> containers = use.containers;
    std::vector<const ImageUse*>& unread = unread_[use.reference.ToString()];
    std::erase(unread, &use);
    for (const ImageUse* other : unread)
      containers.insert(containers.end(), other->containers.begin(), other->containers.end());
    absl::StatusOr<ImageFindings> findings =
        reader_.Read(SettingsFor(use.reference), use.reference, keyring, containers);
    if (findings.ok()) unread.clear();
    const absl::Status& status = findings.status();
    if (secrets.ok() || (!absl::IsUnauthenticated(status) && !absl::IsNotFound(status)))
      return findings;
    return absl::Status(status.code(), absl::StrCat(status.message(), "; ", secrets.message()));
  }

  // A host that is listed may be a loopback address. The user vouches for the host of an IMAGE, and
  // for those in Pods only by giving --plain-http or --ca-file.
  oci::Settings SettingsFor(const matcher::Reference& image) const {
    oci::Settings settings = config_.registries;
    if (named_by_user() || question_.plain_http || !ca_pem_.empty()) {
      settings.TrustNamedHost(image.host, question_.plain_http, ca_pem_);
    }
    return settings;
  }

  const Question& question_;
  const config::Config& config_;
  const std::string ca_pem_;
  const Sources& sources_;
  ImageReader reader_;
  std::map<std::string, std::vector<const ImageUse*>> unread_;  // By the image's name.
  Drafts drafts_;
};

}  // namespace

absl::StatusOr<Drafts> Draft(const Question& question, const Progress& progress) {
  NODEFIT_ASSIGN_OR_RETURN(const config::ConfigPtr config, config::Load(question.config_file));
  NODEFIT_ASSIGN_OR_RETURN(std::string ca_pem, ReadFileIfNamed(question.ca_file));
  NODEFIT_ASSIGN_OR_RETURN(const Sources sources, Sources::Read(question));
  NODEFIT_ASSIGN_OR_RETURN(ImageReader::Options options, ReaderOptions(question, progress));
  return Drafter(question, *config, std::move(ca_pem), sources, std::move(options)).DraftAll();
}

}  // namespace nodefit::draft
