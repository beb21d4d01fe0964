#include "extender/cluster/gpu_claims.h"

#include <algorithm>
#include <utility>

#include "extender/io/system/log.h"

namespace nodefit::cluster {
namespace {

// The class stands under `exactly` from v1beta2 on, and in the request itself before.
bool OnlyAGpuMeets(const doc::Value& request) {
  const auto names_gpu = [](const doc::Value& holder) {
    return matcher::IsGpuDeviceClass(holder["deviceClassName"].text());
  };
  const std::vector<doc::Value>& choices = request["firstAvailable"].items();
  if (!choices.empty()) return std::all_of(choices.begin(), choices.end(), names_gpu);
  return names_gpu(request) || names_gpu(request["exactly"]);
}

size_t BytesOfClaim(const std::string& name, const std::vector<std::string>& requests) {
  constexpr size_t kBytesPerText = 64;
  size_t bytes = 2 * kBytesPerText + name.size();
  for (const std::string& each : requests) bytes += kBytesPerText + each.size();
  return bytes;
}

}  // namespace

std::optional<ClaimObject> ClaimObject::FromFile(const doc::Value& object) {
  const std::string& kind = object["kind"].text();
  if (kind != "ResourceClaim" && kind != "ResourceClaimTemplate") return std::nullopt;
  return From(object, kind != "ResourceClaim");
}

ClaimObject ClaimObject::From(const doc::Value& object, bool is_template) {
  const doc::Value& metadata = object["metadata"];
  ClaimObject claim{is_template, metadata["namespace"].text(), metadata["name"].text()};
  if (claim.ns.empty()) claim.ns = "default";
  if (!is_template && metadata["annotations"].Find("resource.kubernetes.io/pod-claim-name")) {
    return claim;
  }
  const doc::Value& spec = is_template ? object["spec"]["spec"] : object["spec"];
  for (const doc::Value& request : spec["devices"]["requests"].items()) {
    if (OnlyAGpuMeets(request)) claim.gpu_requests.push_back(request["name"].text());
  }
  return claim;
}

GpuClaims::Effect GpuClaims::Put(const ClaimObject& object) {
  Namespace& own = namespaces_[object.ns];
  Effect effect = Effect::kNone;
  if (const auto old = own.requests.find(object.name); old != own.requests.end()) {
    if (old->second == object.gpu_requests) return effect;
    const size_t freed = BytesOfClaim(old->first, old->second);
    own.bytes -= freed;
    bytes_ -= freed;
    own.requests.erase(old);
    effect = Effect::kChanged;
  }
  if (!object.gpu_requests.empty()) {
    const size_t size = BytesOfClaim(object.name, object.gpu_requests);
    const bool fits = own.bytes + size <= kMaxNamespaceBytes && bytes_ + size <= kMaxBytes;
    effect = fits ? Effect::kChanged : Effect::kNoRoom;
    if (fits) {
      own.requests[object.name] = object.gpu_requests;
      own.bytes += size;
      bytes_ += size;
    }
  }
  if (own.requests.empty()) namespaces_.erase(object.ns);
  return effect;
}

bool GpuClaims::LeadsToGpu(absl::string_view ns, const matcher::DeviceClaim& claim) const {
  const auto own = namespaces_.find(ns);
  if (own == namespaces_.end()) return false;
  const auto object = own->second.requests.find(claim.object);
  if (object == own->second.requests.end()) return false;
  const std::vector<std::string>& names = object->second;
  return claim.request.empty() || std::count(names.begin(), names.end(), claim.request) != 0;
}

ClusterClaims::Resolution ClusterClaims::Resolve(absl::string_view ns,
                                                 const matcher::PodFacts& pod) const {
  Resolution result;
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const matcher::ContainerFacts& container = pod.containers[i];
    if (container.requests_gpu) continue;
    bool has_gpu = false;
    bool forbidden = false;
    for (const matcher::DeviceClaim& claim : container.claims) {
      const GpuClaims& kind = claim.is_template ? *templates : *claims;
      has_gpu |= kind.LeadsToGpu(ns, claim);
      forbidden |= kind.listing == Listing::kForbidden;
      result.awaited |= kind.listing == Listing::kAwaited;
    }
    std::vector<std::string>& unchecked = result.unchecked_images;
    if (has_gpu) {
      if (!result.facts) result.facts = pod;
      result.facts->containers[i].requests_gpu = true;
    } else if (forbidden && std::count(unchecked.begin(), unchecked.end(), container.image) == 0) {
      unchecked.push_back(container.image);
    }
  }
  return result;
}

void ClusterClaims::Add(const std::vector<ClaimObject>& objects) {
  auto more_claims = std::make_shared<GpuClaims>(*claims);
  auto more_templates = std::make_shared<GpuClaims>(*templates);
  for (const ClaimObject& object : objects) {
    GpuClaims& kind = object.is_template ? *more_templates : *more_claims;
    if (kind.Put(object) == GpuClaims::Effect::kNoRoom) LogNoRoomFor(object);
  }
  claims = std::move(more_claims);
  templates = std::move(more_templates);
}

void LogNoRoomFor(const ClaimObject& object) {
  Log(LogLevel::kWarning, "a claim of a GPU is past a limit, so its Pods get no CUDA check",
      {{"object", object.ns + "/" + object.name}});
}

}  // namespace nodefit::cluster
