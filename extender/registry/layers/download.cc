#include "extender/registry/layers/download.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "extender/registry/layers/byte_pipe.h"
#include "extender/registry/oci/side_by_side.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::layers {
namespace {

// This thread receives and hashes while another unpacks. `on_bytes` returns whether to go on.
absl::StatusOr<Layer> DownloadLayer(const oci::ContentReader& registry,
                                    const doc::Value& descriptor, Keep keep, Budget& budget,
                                    absl::FunctionRef<bool(size_t)> on_bytes) {
  BytePipe pipe;
  absl::StatusOr<Layer> layer;
  std::thread unpacker([&] {
    layer = ReadLayer([&] { return pipe.Read(); }, keep, budget);
    // The digest covers what follows the archive's end. It also tells a layer that was built badly
    // from one that was damaged on its way.
    if (layer.ok() || absl::IsInvalidArgument(layer.status())) {
      while (!pipe.Read().empty()) continue;
    }
    pipe.Close();
  });
  bool unpacker_gave_up = false;
  const absl::Status received = registry.StreamBlob(descriptor, [&](absl::string_view piece) {
    unpacker_gave_up = !pipe.Write(piece);
    return !unpacker_gave_up && on_bytes(piece.size()) ? absl::OkStatus()
                                                       : absl::CancelledError("stopping");
  });
  pipe.Close();
  unpacker.join();
  if (!received.ok() && !unpacker_gave_up) return received;
  return layer;
}

}  // namespace

absl::StatusOr<FileTree> Download(const oci::ContentReader& registry, const doc::Value& manifest,
                                  Keep keep, const DownloadProgress& progress) {
  const std::vector<doc::Value>& descriptors = manifest["layers"].items();
  if (descriptors.size() > kMaxLayers) {
    return absl::OutOfRangeError(
        absl::StrCat("the image has more than the limit of ", kMaxLayers, " layers"));
  }
  Budget budget;
  const auto size_of = [&](size_t i) -> uint64_t {
    return std::max<int64_t>(descriptors[i]["size"].AsInteger().value_or(0), 0);
  };
  const auto named = [&](size_t i, const absl::Status& status) {
    return doc::WithContext(
        absl::StrCat("layer ", i + 1, " (", Printable(descriptors[i]["digest"].text(), 19), ")"),
        status);
  };
  uint64_t total = 0;
  for (size_t i = 0; i < descriptors.size(); ++i) {
    total += size_of(i);
    if (total <= budget.limits.unpacked_bytes) continue;
    return absl::OutOfRangeError(absl::StrCat("the image has more than the limit of ",
                                              budget.limits.unpacked_bytes >> 30, " GiB"));
  }

  // The largest layer decides how long it all takes, so it starts first.
  std::vector<size_t> order(descriptors.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return size_of(a) > size_of(b); });
  std::vector<Layer> layers(descriptors.size());
  std::atomic<uint64_t> done = 0;
  std::atomic<bool> failed = false;
  NODEFIT_RETURN_IF_ERROR(oci::RunSideBySide(order.size(), [&](size_t turn) {
    const size_t i = order[turn];
    absl::StatusOr<Layer> layer =
        DownloadLayer(registry, descriptors[i], keep, budget, [&](size_t bytes) {
          progress(done += bytes, total);
          return !failed;
        });
    // Only the first failure is a cause. It makes the other downloads stop.
    if (!layer.ok()) return failed.exchange(true) ? absl::OkStatus() : named(i, layer.status());
    layers[i] = *std::move(layer);
    return absl::OkStatus();
  }));

  FileTree tree;
  for (size_t i = 0; i < layers.size(); ++i) {
    const absl::Status applied = tree.Apply(std::move(layers[i]));
    if (!applied.ok()) return named(i, applied);
  }
  return tree;
}

}  // namespace nodefit::layers
