#include "extender/images/analysis/analyze.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/images/entry_point/invocation.h"
#include "extender/registry/layers/download.h"
#include "extender/registry/oci/content_reader.h"
#include "matcher/base/mutex.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::draft {
namespace {

// All the evidence that nodefit knows is about these.
bool CanHaveEvidence(const matcher::Platform& platform) {
  return platform.os == "linux" &&
         (platform.architecture == "amd64" || platform.architecture == "arm64");
}

// Passes a download's progress on once for each megabyte, whichever thread reports it.
class MegabyteCounter {
 public:
  explicit MegabyteCounter(const Progress& progress) : progress_(progress) {}

  void Show(uint64_t done, uint64_t total) {
    constexpr uint64_t kMegabyte = 1'000'000;
    const MutexLock lock(mutex_);
    if (done / kMegabyte < next_) return;
    next_ = done / kMegabyte + 1;
    progress_(absl::StrCat(done / kMegabyte, " of ", (total + kMegabyte - 1) / kMegabyte, " MB"));
  }

 private:
  const Progress& progress_;
  Mutex mutex_;
  uint64_t next_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

ImageReader::ImageReader(Options options)
    : options_(std::move(options)), cache_(options_.cache_folder) {}

absl::StatusOr<ImageFindings> ImageReader::Read(const oci::Settings& settings,
                                                const matcher::Reference& reference,
                                                const oci::Keyring& keyring,
                                                const std::vector<doc::Value>& containers) {
  const oci::LookUpOptions access{
      .credentials = [&](const matcher::Reference& each) { return keyring.Find(each); }};
  options_.progress(reference.ToString());
  NODEFIT_ASSIGN_OR_RETURN(const oci::Image image, registry_.LookUp(settings, reference, access));

  ImageFindings found{image.digest};
  std::vector<std::string> others;
  for (const oci::PlatformManifest& manifest : image.manifests) {
    if (!manifest.platform.known()) continue;
    const std::string platform = Printable(manifest.platform.ToString());
    if (options_.platform && manifest.platform != *options_.platform) {
      others.push_back(platform);
      continue;
    }
    std::vector<Findings>& findings =
        found.manifests.emplace_back(ManifestFindings{manifest.platform}).by_container;
    if (!CanHaveEvidence(manifest.platform)) {
      findings.assign(containers.size(),
                      {.notes = {"not read: only linux/amd64 and linux/arm64 are"}});
      continue;
    }
    const Progress progress = [&](absl::string_view text) {
      options_.progress(absl::StrCat(reference.ToString(), " ", platform, ": ", text));
    };
    const absl::Status status =
        registry_.Read(settings, reference, access, [&](oci::Session& session) {
          NODEFIT_ASSIGN_OR_RETURN(findings, ReadManifest(session, manifest, containers, progress));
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
                                          Printable(options_.platform->ToString())));
}

absl::StatusOr<std::vector<Findings>> ImageReader::ReadManifest(
    oci::Session& session, const oci::PlatformManifest& manifest,
    const std::vector<doc::Value>& containers, const Progress& progress) {
  oci::ContentCache fetched;
  const oci::ContentReader content(session, fetched);
  NODEFIT_ASSIGN_OR_RETURN(const oci::Manifest listing, content.ReadManifest(manifest.digest));
  NODEFIT_ASSIGN_OR_RETURN(const std::string config_bytes,
                           content.ReadBlob(listing.content["config"], oci::kMaxManifestBytes));
  const absl::StatusOr<doc::Value> config = oci::ParseManifest(config_bytes);
  if (!config.ok()) return doc::WithContext("its config", config.status());

  const Emulator* emulator = options_.emulator ? &*options_.emulator : nullptr;
  const std::string& architecture = manifest.platform.architecture;
  layers::FileTree tree;
  std::optional<Examiner> examiner;
  std::vector<Findings> all;
  for (const doc::Value& container : containers) {
    const entry_point::Invocation invocation = entry_point::InvocationOf(*config, container);
    const std::string key =
        CacheKey(absl::StrCat(manifest.digest, " ", architecture), invocation, emulator != nullptr);
    if (std::optional<Findings> kept = cache_.Load(key)) {
      all.push_back(*std::move(kept));
      continue;
    }
    if (!examiner) {
      const bool runs = emulator != nullptr && architecture == "amd64";
      MegabyteCounter counter(progress);
      NODEFIT_ASSIGN_OR_RETURN(
          tree,
          layers::Download(content, listing.content,
                           runs ? layers::Keep::kEverything : layers::Keep::kStartupFiles,
                           [&](uint64_t done, uint64_t total) { counter.Show(done, total); }));
      examiner.emplace(tree, architecture, emulator, progress);
    }
    NODEFIT_ASSIGN_OR_RETURN(all.emplace_back(), examiner->Examine(invocation));
    cache_.Save(key, all.back());
  }
  return all;
}

}  // namespace nodefit::draft
