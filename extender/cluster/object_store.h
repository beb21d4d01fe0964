#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "extender/cluster/view_writer.h"
#include "extender/io/kube/reflector.h"
#include "extender/io/system/log.h"

namespace nodefit::cluster {

// Reads Nodes or NodeFeatures on the Reflector's thread, and queues the results for the writer.
template <typename Object>
class ObjectStore : public kube::Store {
 public:
  explicit ObjectStore(const ViewWriter& writer) : writer_(writer), reader_(writer.pool) {}

  void BeginList() override { listed_ = {}; }

  void AddListed(absl::string_view json) override {
    if (std::optional<Object> object = Read(json)) listed_.push_back(*std::move(object));
  }

  void CommitList() override {
    writer_.enqueue([objects = std::exchange(listed_, {})](ViewDraft& draft) mutable {
      draft.fleet.ReplaceAll(std::move(objects));
      (kNodes ? draft.nodes_listed : draft.features_listed) = true;
      if (!kNodes) draft.view.nfd_installed = true;
    });
    if (std::exchange(missing_, false)) Log(LogLevel::kInfo, "NFD's NodeFeature CRD has appeared");
  }

  void Apply(absl::string_view json, bool deleted) override {
    std::optional<Object> read = Read(json);
    if (!read) return;
    writer_.enqueue([object = *std::move(read), deleted](ViewDraft& draft) mutable {
      deleted ? draft.fleet.Remove(object) : draft.fleet.Put(std::move(object));
    });
  }

  // What was listed before stays: a restarting API server may answer 404 for a while.
  void Missing() override {
    if (kNodes || std::exchange(missing_, true)) return;
    Log(LogLevel::kWarning,
        "NFD's NodeFeature CRD is not installed; no node meets a spec that needs NFD's features "
        "until it is");
    writer_.enqueue([](ViewDraft& draft) {
      draft.features_listed = true;
      draft.view.nfd_installed = false;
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
        writer_.malformed.Increment();
        LogMalformed(*object);
      }
    }
    if (object.ok()) return *std::move(object);
    writer_.malformed.Increment();
    Log(LogLevel::kWarning, "an object is unreadable", {{"error", object.status().message()}});
    return std::nullopt;
  }

  const ViewWriter& writer_;
  ObjectReader reader_;
  std::vector<Object> listed_;
  bool missing_ = false;
};

}  // namespace nodefit::cluster
