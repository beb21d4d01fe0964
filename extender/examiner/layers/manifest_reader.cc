#include "extender/examiner/layers/manifest_reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/examiner/layers/child.h"
#include "extender/registry/layers/limits.h"
#include "extender/registry/oci/content_reader.h"
#include "extender/registry/oci/side_by_side.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/profile/profile_json.h"

namespace nodefit::examiner {
namespace {

using doc::Value;

// Each has a child, with memory of its own.
constexpr size_t kLayersAtOnce = 3;
constexpr size_t kMaxScopeVariables = 256;

uint64_t SizeOfBlob(const Value& descriptor) {
  return std::clamp<int64_t>(descriptor["size"].AsInteger().value_or(0), 0, int64_t{1} << 50);
}

// Programs shrink to a third or so, and a core unpacks 100 MB a second.
Allowance AllowanceToUnpack(uint64_t size) {
  return {.processor_seconds = static_cast<int64_t>(60 + size / 2'000'000),
          .file_bytes = static_cast<int64_t>(2 * ((uint64_t{1} << 30) + 8 * size))};
}

bool IsFaultOfInput(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status);
}

bool WriteAll(int descriptor, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

// One call of ReadManifest().
class ManifestReader {
 public:
  ManifestReader(const ReadRequest& request, LayerCache& cache)
      : request_(request), cache_(cache) {}

  ReadResult Read() && {
    absl::Status status = ReadListing();
    if (status.ok()) status = ReadLayers();
    if (status.ok()) status = Analyze();
    const MutexLock lock(mutex_);
    return {own_failure_.ok() ? status : own_failure_, is_image_at_fault_, std::move(commands_),
            done_};
  }

 private:
  // Ends the reading with a failure that no other host or credential would mend.
  absl::Status GiveUp(const absl::Status& failure, bool is_image_at_fault = false) {
    const MutexLock lock(mutex_);
    if (own_failure_.ok()) is_image_at_fault_ = is_image_at_fault;
    own_failure_.Update(failure);
    return absl::CancelledError("stopping");
  }

  absl::Status FromRegistry(absl::FunctionRef<absl::Status(const oci::ContentReader&)> read) {
    return request_.access().Read(request_.options, [&](oci::Session& session) {
      return read(oci::ContentReader(session, *request_.fetched));
    });
  }

  absl::StatusOr<Value> FetchListing(const oci::ContentReader& registry) {
    NODEFIT_ASSIGN_OR_RETURN(const oci::Manifest manifest, registry.ReadManifest(request_.digest));
    if (SizeOfBlob(manifest.content["config"]) > oci::kMaxManifestBytes)
      return GiveUp(absl::OutOfRangeError("its config is larger than the limit"), true);
    NODEFIT_ASSIGN_OR_RETURN(const std::string bytes,
                             registry.ReadBlob(manifest.content["config"], oci::kMaxManifestBytes));
    const absl::StatusOr<Value> config = oci::ParseManifest(bytes);
    if (!config.ok()) return GiveUp(doc::WithContext("its config", config.status()), true);
    return Value::Map()
        .Set("layers", manifest.content["layers"])
        .Set("config", Value::Map().Set("config", (*config)["config"]));
  }

  // The listing is cached too, so that a new command costs no pull.
  absl::Status ReadListing() {
    const auto fill = [this](int descriptor) {
      return FromRegistry([&](const oci::ContentReader& registry) -> absl::Status {
        NODEFIT_ASSIGN_OR_RETURN(const Value listing, FetchListing(registry));
        if (WriteAll(descriptor, doc::ToJson(listing))) return absl::OkStatus();
        return GiveUp(layers::ScratchError(errno));
      });
    };
    const std::string name = "listing of " + request_.digest;
    NODEFIT_ASSIGN_OR_RETURN(const LayerCache::File file,
                             cache_.Get(request_.host, name, *request_.options.cancelled, fill));
    const auto size = static_cast<uint64_t>(lseek(file->descriptor(), 0, SEEK_END));
    NODEFIT_ASSIGN_OR_RETURN(const auto mapping, layers::Mapping::Of({file.get(), 0, size}));
    const absl::StatusOr<Value> listing = doc::ParseJson(mapping.bytes());
    if (!listing.ok()) cache_.Remove(request_.host, name);
    listing_ = listing.value_or(Value());
    return listing.status();
  }

  absl::Status ReadLayers() {
    const std::vector<Value>& descriptors = listing_["layers"].items();
    if (descriptors.size() > layers::kMaxLayers) {
      return GiveUp(absl::OutOfRangeError(absl::StrCat("the image has more than the limit of ",
                                                       layers::kMaxLayers, " layers")),
                    true);
    }
    std::vector<size_t> missing;
    for (size_t i = 0; i < descriptors.size(); ++i) {
      const std::string& digest = descriptors[i]["digest"].text();
      if (!files_.try_emplace(digest, cache_.Find(request_.host, digest)).second || files_[digest])
        continue;
      missing.push_back(i);
      total_ += SizeOfBlob(descriptors[i]);
    }
    if (missing.empty()) return absl::OkStatus();
    if (const uint64_t limit = layers::Limits().unpacked_bytes; total_ > limit) {
      return GiveUp(absl::OutOfRangeError(
                        absl::StrCat("the image has more than the limit of ", limit >> 30, " GiB")),
                    true);
    }
    NODEFIT_RETURN_IF_ERROR(request_.on_progress(0, total_));
    // The largest layer decides how long it all takes, so it starts first.
    std::ranges::stable_sort(missing, std::greater(),
                             [&](size_t i) { return SizeOfBlob(descriptors[i]); });
    return FromRegistry([&](const oci::ContentReader& registry) {
      std::atomic<size_t> next = 0;
      return oci::RunSideBySide(kLayersAtOnce, [&](size_t /*worker*/) {
        for (size_t turn = next++; turn < missing.size(); turn = next++) {
          const absl::Status status = FetchLayer(registry, missing[turn]);
          if (status.ok()) continue;
          next = missing.size();
          return status;
        }
        return absl::OkStatus();
      });
    });
  }

  absl::Status FetchLayer(const oci::ContentReader& registry, size_t position) {
    const Value& descriptor = listing_["layers"].items()[position];
    const std::string& digest = descriptor["digest"].text();
    const std::string name = absl::StrCat("layer ", position + 1, " (", Printable(digest, 19), ")");
    LayerCache::File& file = files_.at(digest);
    if (file != nullptr) return absl::OkStatus();  // An earlier host gave it.
    absl::StatusOr<LayerCache::File> filled =
        cache_.Get(request_.host, digest, *request_.options.cancelled,
                   [&](int output) { return Unpack(registry, descriptor, name, output); });
    if (absl::IsInternal(filled.status())) return GiveUp(filled.status());
    if (!filled.ok()) return doc::WithContext(name, filled.status());
    file = *std::move(filled);
    return absl::OkStatus();
  }

  // This thread receives and hashes, while another waits for the child.
  absl::Status Unpack(const oci::ContentReader& registry, const Value& descriptor,
                      const std::string& name, int output) {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return layers::ScratchError(errno);
    fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
    absl::Status unpacked;
    std::thread waiter([&] {
      unpacked = CallChild({ChildCall::Task::kUnpack,
                            {ends[0], output},
                            AllowanceToUnpack(SizeOfBlob(descriptor)),
                            absl::Hours(6),
                            request_.options.cancelled})
                     .status();
      close(ends[0]);
    });
    // Only the digest tells a layer that was built badly from one that was damaged on its way, so
    // the download goes on after the child has ended.
    const auto may_be_its_fault = [&] {
      return IsFaultOfInput(unpacked) || absl::IsAborted(unpacked);
    };
    const absl::Status received = registry.StreamBlob(descriptor, [&](absl::string_view piece) {
      if (waiter.joinable() && !WriteAll(ends[1], piece)) {
        waiter.join();
        if (!unpacked.ok() && !may_be_its_fault()) return GiveUp(doc::WithContext(name, unpacked));
      }
      const absl::Status goes_on = request_.on_progress(done_ += piece.size(), total_);
      return goes_on.ok() ? goes_on : GiveUp(goes_on);
    });
    close(ends[1]);
    if (waiter.joinable()) waiter.join();
    if (!received.ok() || unpacked.ok()) return received;
    return GiveUp(doc::WithContext(name, unpacked), may_be_its_fault());
  }

  absl::Status Analyze() {
    Value containers = Value::List();
    for (const profile::Command* each : request_.commands) containers.Append(each->ToValue());
    const layers::ScratchFile input(memfd_create("request", MFD_CLOEXEC));
    NODEFIT_RETURN_IF_ERROR(
        input.Write(0, doc::ToJson(Value::Map()
                                       .Set("config", listing_["config"])
                                       .Set("containers", std::move(containers)))));
    constexpr int64_t kSeconds = 300;
    ChildCall call{ChildCall::Task::kAnalyze,
                   {input.descriptor()},
                   {kSeconds},
                   absl::Seconds(4 * kSeconds),
                   request_.options.cancelled};
    for (const Value& each : listing_["layers"].items())
      call.descriptors.push_back(files_.at(each["digest"].text())->descriptor());
    const absl::StatusOr<Value> found = CallChild(call);
    if (absl::IsDataLoss(found.status())) {
      for (const auto& [digest, file] : files_) cache_.Remove(request_.host, digest);
    }
    // A command may be what killed the child, and that must not cost other commands their findings.
    if (!found.ok() && !absl::IsAborted(found.status()))
      return GiveUp(found.status(), IsFaultOfInput(found.status()));
    for (size_t i = 0; i < request_.commands.size(); ++i) {
      commands_.push_back(Identified(
          *request_.commands[i],
          found.ok()
              ? profile::CommandFromValue(i < found->items().size() ? found->items()[i] : Value())
              : found.status()));
    }
    return absl::OkStatus();
  }

  static profile::ExaminedCommand Identified(const profile::Command& command,
                                             absl::StatusOr<profile::ExaminedCommand> found) {
    const auto is_too_long = [](const std::string& name) { return name.size() > 128; };
    if (found.ok() && (found->id.scope.variables.size() > kMaxScopeVariables ||
                       std::ranges::any_of(found->id.scope.variables, is_too_long))) {
      found = absl::OutOfRangeError("its scripts read too many variables");
    }
    profile::ExaminedCommand result = found.value_or(profile::ExaminedCommand());
    if (!found.ok()) {
      result.problem = std::string(found.status().message());
      std::vector<std::string>& names = result.id.scope.variables;
      for (const auto& [name, value] : profile::VariablesOf(command.ToValue()["env"])) {
        if (names.size() < kMaxScopeVariables && !is_too_long(name)) names.push_back(name);
      }
    }
    result.id = profile::CommandMatcher(command).IdIn(std::move(result.id.scope));
    result.revision = profile::kAnalysisRevision;
    for (profile::Finding& each : result.findings) each.withdrawn_in.clear();
    return result;
  }

  const ReadRequest& request_;
  LayerCache& cache_;
  Value listing_;                                  // The manifest's `layers`, and the `config`.
  std::map<std::string, LayerCache::File> files_;  // By digest.
  uint64_t total_ = 0;
  std::atomic<uint64_t> done_ = 0;
  std::vector<profile::ExaminedCommand> commands_;
  Mutex mutex_;
  absl::Status own_failure_ ABSL_GUARDED_BY(mutex_);
  bool is_image_at_fault_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

ReadResult ReadManifest(const ReadRequest& request, LayerCache& cache) {
  return ManifestReader(request, cache).Read();
}

}  // namespace nodefit::examiner
