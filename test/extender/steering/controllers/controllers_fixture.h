#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "test/extender/steering/controllers/steered_world.h"

namespace nodefit::steering {

// "fit" has the module x, which the Pods of "shop" need. "bare" lacks it.
class SteeringControllersTest : public testing::Test {
 protected:
  explicit SteeringControllersTest(absl::string_view steering_keys = "") : world_(steering_keys) {
    world_.AddNode("fit", {{"x"}});
    world_.AddNode("bare", std::vector<std::string>());
    world_.Require("shop", "x");
  }

  bool IsGated(const char* name, const char* ns = "shop") {
    return steering::IsGated(world_.Pod(ns, name));
  }
  size_t CallsLike(absl::string_view text) const {
    return std::count_if(world_.calls.begin(), world_.calls.end(),
                         [text](const std::string& each) { return absl::StrContains(each, text); });
  }
  void Refuse(const std::string& part_of_path, int status) {
    world_.refuse = [=](const kube::Call& call) {
      return absl::StrContains(call.path, part_of_path) ? status : 0;
    };
  }
  void LetAnotherReplicaLead(int seconds = 15) {
    world_.Put(test::SteeredWorld::kLeasePath,
               test::Yaml(absl::StrCat("{metadata: {name: nodefit-steering}, spec: "
                                       "{holderIdentity: other, leaseDurationSeconds: ",
                                       seconds, "}}")));
  }

  test::SteeredWorld world_;
};

}  // namespace nodefit::steering
