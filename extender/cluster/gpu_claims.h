#pragma once

// Which ResourceClaims and ResourceClaimTemplates ask for an NVIDIA GPU.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/listing.h"
#include "matcher/doc/value.h"
#include "matcher/infer/pod_facts.h"

namespace nodefit::cluster {

// What nodefit keeps of an object of either kind.
struct ClaimObject {
  // Nothing if `object` is of another kind.
  static std::optional<ClaimObject> FromFile(const doc::Value& object);
  static ClaimObject From(const doc::Value& object, bool is_template);

  bool is_template = false;
  std::string ns;
  std::string name;
  // The names of the requests that only a GPU can meet. A claim that Kubernetes made from a
  // template has none here: there is one for each Pod, and the Pod names the template.
  std::vector<std::string> gpu_requests;
};

// The objects of one kind that ask for a GPU. Thread-compatible.
class GpuClaims {
 public:
  static constexpr size_t kMaxBytes = size_t{16} << 20;
  static constexpr size_t kMaxNamespaceBytes = size_t{1} << 20;

  enum class Effect : uint8_t { kNone, kChanged, kNoRoom };

  // Replaces the object of that name. One without `gpu_requests` takes no room.
  Effect Put(const ClaimObject& object);
  // Takes no lock.
  bool LeadsToGpu(absl::string_view ns, const matcher::DeviceClaim& claim) const;

  Listing listing = Listing::kDone;

 private:
  struct Namespace {
    absl::flat_hash_map<std::string, std::vector<std::string>> requests;  // By object.
    size_t bytes = 0;
  };

  absl::flat_hash_map<std::string, Namespace> namespaces_;
  size_t bytes_ = 0;
};

// Both kinds, as a View has them. Thread-compatible; copies share the objects.
struct ClusterClaims {
  // What a Pod's claims come to.
  struct Resolution {
    // The Pod's facts with `requests_gpu` set by its claims. Nothing if they lead to no GPU.
    std::optional<matcher::PodFacts> facts;
    bool awaited = false;                       // Some claim's kind has not been listed yet.
    std::vector<std::string> unchecked_images;  // Of containers whose claims may not be listed.
  };

  Resolution Resolve(absl::string_view ns, const matcher::PodFacts& pod) const;
  // Adds objects from files. Each call copies all that it has.
  void Add(const std::vector<ClaimObject>& objects);

  bool operator==(const ClusterClaims& other) const = default;

  std::shared_ptr<const GpuClaims> claims = std::make_shared<GpuClaims>();
  std::shared_ptr<const GpuClaims> templates = claims;
};

// Logs that the object is past the limit.
void LogNoRoomFor(const ClaimObject& object);

}  // namespace nodefit::cluster
