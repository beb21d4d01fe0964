#include "extender/images/analysis/analyze.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/images/entry_point/invocation.h"
#include "extender/registry/layers/download.h"
#include "extender/registry/oci/content_reader.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::analysis {
namespace {

// All the evidence that nodefit knows is about these.
bool CanHaveEvidence(const matcher::Platform& platform) {
  return platform.os == "linux" &&
         (platform.architecture == "amd64" || platform.architecture == "arm64");
}

absl::StatusOr<std::vector<Findings>> AnalyzeManifest(oci::Session& session,
                                                      const oci::PlatformManifest& manifest,
                                                      const Request& request, Cache& cache) {
  oci::ContentCache fetched;
  const oci::ContentReader content(session, fetched);
  NODEFIT_ASSIGN_OR_RETURN(const oci::Manifest listing, content.ReadManifest(manifest.digest));
  NODEFIT_ASSIGN_OR_RETURN(const std::string config_bytes,
                           content.ReadBlob(listing.content["config"], oci::kMaxManifestBytes));
  const absl::StatusOr<doc::Value> config = oci::ParseManifest(config_bytes);
  if (!config.ok()) return doc::WithContext("its config", config.status());

  const auto on_bytes = [&](uint64_t done, uint64_t total) {
    if (request.on_bytes) request.on_bytes(manifest.platform, done, total);
  };
  const auto on_file = [&](Activity activity, const std::string& path) {
    if (request.on_file) request.on_file(manifest.platform, activity, path);
  };
  const bool emulates = request.emulator != nullptr;
  const std::string& architecture = manifest.platform.architecture;
  const layers::Keep keep =
      emulates && architecture == "amd64" ? layers::Keep::kEverything : layers::Keep::kStartupFiles;
  layers::FileTree tree;
  std::optional<EvidenceFinder> finder;
  std::vector<Findings> all;
  for (const doc::Value& container : request.containers) {
    const entry_point::Invocation invocation = entry_point::InvocationOf(*config, container);
    const std::string key = CacheKey(absl::StrCat(manifest.digest, " ", architecture,
                                                  request.checks_architecture ? "" : " unchecked"),
                                     invocation, emulates);
    if (std::optional<Findings> kept = cache.Load(key)) {
      all.push_back(*std::move(kept));
      continue;
    }
    if (!finder) {
      NODEFIT_ASSIGN_OR_RETURN(tree, layers::Download(content, listing.content, keep, on_bytes));
      finder.emplace(tree, EvidenceFinder::Options{architecture, request.checks_architecture,
                                                   request.emulator, request.cancelled, on_file});
    }
    NODEFIT_ASSIGN_OR_RETURN(all.emplace_back(), finder->Find(invocation));
    cache.Save(key, all.back());
  }
  return all;
}

}  // namespace

absl::StatusOr<ImageFindings> Analyze(const oci::ImageAccess& image, const Request& request,
                                      Cache& cache) {
  const oci::LookUpOptions options{.cancelled = request.cancelled};
  NODEFIT_ASSIGN_OR_RETURN(const oci::Image listed, image.LookUp(options));
  ImageFindings found{listed.digest};
  std::vector<std::string> others;
  for (const oci::PlatformManifest& manifest : listed.manifests) {
    if (!manifest.platform.known()) continue;
    const std::string platform = Printable(manifest.platform.ToString());
    if (request.platform && manifest.platform != *request.platform) {
      others.push_back(platform);
      continue;
    }
    std::vector<Findings>& findings =
        found.manifests.emplace_back(ManifestFindings{manifest.platform, manifest.digest})
            .by_container;
    if (!CanHaveEvidence(manifest.platform)) {
      findings.assign(request.containers.size(),
                      {.notes = {"not read: only linux/amd64 and linux/arm64 are"}});
      continue;
    }
    const absl::Status status = image.Read(options, [&](oci::Session& session) {
      NODEFIT_ASSIGN_OR_RETURN(findings, AnalyzeManifest(session, manifest, request, cache));
      return absl::OkStatus();
    });
    NODEFIT_RETURN_IF_ERROR(doc::WithContext(platform, status));
  }
  found.has_other_platforms = !others.empty();
  if (!found.manifests.empty()) return found;
  if (others.empty()) {
    return absl::InvalidArgumentError("it names no platform, so it is not a container image");
  }
  return absl::NotFoundError(absl::StrCat("it is for ", absl::StrJoin(others, ", "), ", not ",
                                          Printable(request.platform->ToString())));
}

}  // namespace nodefit::analysis
