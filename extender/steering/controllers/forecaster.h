#pragma once

#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/model/state.h"

namespace nodefit::steering {

// Saves the newest node of each kind in the forecast pools and in Karpenter's as that kind's
// sample, which stays when the pool shrinks to nothing. Thread-compatible.
class Forecaster {
 public:
  static constexpr size_t kMaxSamples = 256;

  explicit Forecaster(const Context& context) : context_(context) {}

  // `is_outdated` tells the nodes that lack a label.
  void Update(const cluster::View& view, const State& state,
              absl::FunctionRef<bool(const std::string& node)> is_outdated);

 private:
  // A node as it was when it was last compared with the saved sample.
  struct Compared {
    matcher::Node node;
    std::string saved_version;
    bool is_settled = false;  // The two are equal, or it cannot be saved.
  };

  void DropUnwanted(const std::map<NodeKind, const matcher::Node*>& newest, const State& state,
                    const config::Config& config);
  void Save(const NodeKind& kind, const matcher::Node& newest, const State& state);
  void ReportIfWrong(const Sample& newest, const State::Forecast& forecast, const State& state);

  const Context context_;
  matcher::FeaturePool pool_;
  std::map<NodeKind, Compared> compared_;
};

}  // namespace nodefit::steering
