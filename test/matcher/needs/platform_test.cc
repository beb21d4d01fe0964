#include "matcher/needs/platform.h"

#include <string>

#include "gtest/gtest.h"

namespace nodefit::matcher {
namespace {

// As containerd/platforms v1.0.0-rc.5. Some earlier versions refused Server 2022's images on a host
// after build 26100, which its pull request 34 corrected.
TEST(WindowsBuilds, AHostAfterServer2025StillRunsServer2022) {
  const Platform host = Platform::Of("windows", "amd64", "10.0.26200");
  const auto runs = [&](const std::string& build) {
    return host.RunsWindowsBuildOf(Platform::Of("windows", "amd64", "10.0." + build));
  };
  for (const char* build : {"20348", "25398", "26100", "26200"}) EXPECT_TRUE(runs(build)) << build;
  for (const char* build : {"17763", "26201"}) EXPECT_FALSE(runs(build)) << build;
}

}  // namespace
}  // namespace nodefit::matcher
