// From an image in a registry to findings, as a caller without a command line gets them.

#include "extender/images/analysis/analyze.h"

#include <elf.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/substitute.h"
#include "extender/io/http_server/server.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "matcher/base/digest.h"
#include "test/extender/registry/layers/tar.h"
#include "test/support/fixtures.h"

namespace nodefit::analysis {
namespace {

// An arm64 program that is laid out for pages of up to `page_size`.
std::string Arm64Program(uint64_t page_size) {
  struct {
    Elf64_Ehdr header;
    Elf64_Phdr code;
    Elf64_Phdr data;
  } const file = {{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_AARCH64,
                   .e_version = EV_CURRENT,
                   .e_entry = 0x400000,
                   .e_phoff = sizeof(Elf64_Ehdr),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2},
                  {PT_LOAD, PF_R | PF_X, 0, 0x400000, 0, 64, 64, page_size},
                  {PT_LOAD, PF_R | PF_W, 64, 0x400040 + page_size, 0, 64, 64, page_size}};
  return {reinterpret_cast<const char*>(&file), sizeof(file)};
}

class FixedPages : public http::Handler {
 public:
  explicit FixedPages(const std::map<std::string, std::string>& pages) : pages_(pages) {}

  void Handle(http::Exchange& exchange) override {
    const auto found = pages_.find(std::string(exchange.path));
    exchange.response = found == pages_.end() ? http::Response{.status = 404}
                                              : http::Response{.body = found->second};
  }

 private:
  const std::map<std::string, std::string>& pages_;
};

class Analysis : public testing::Test {
 protected:
  Analysis() {
    const std::string config = AddBlob(
        R"({"os":"linux","architecture":"arm64","config":{"Cmd":["/small"]}})", "config.v1+json");
    const std::string layer = AddBlob(test::TarMember("small", '0', "", Arm64Program(4096)) +
                                          test::TarMember("any", '0', "", Arm64Program(65536)),
                                      "layer.v1.tar");
    const std::string manifest = absl::Substitute(
        R"({"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",)"
        R"("config":$0,"layers":[$1]})",
        config, layer);
    digest_ = matcher::DigestOf(manifest);
    pages_["/v2/app/manifests/1"] = pages_["/v2/app/manifests/" + digest_] = manifest;
    server_ = test::Must(http::Server::Listen({.address = "127.0.0.1:0", .make_handler = [this] {
                                                 return std::make_unique<FixedPages>(pages_);
                                               }}));
  }

  // Returns its descriptor.
  std::string AddBlob(const std::string& bytes, const char* type) {
    pages_["/v2/app/blobs/" + matcher::DigestOf(bytes)] = bytes;
    return absl::Substitute(
        R"({"mediaType":"application/vnd.oci.image.$0","digest":"$1","size":$2})", type,
        matcher::DigestOf(bytes), bytes.size());
  }

  absl::StatusOr<ImageFindings> Ask(const Request& request) {
    const oci::Access access = test::Must(oci::Access::Open({.plain_http = true}));
    const auto image = test::Must(matcher::Reference::Parse(server_->address() + "/app:1"));
    return Analyze(access.To({}, image), request, cache_);
  }

  std::string digest_;

 private:
  std::map<std::string, std::string> pages_;
  std::unique_ptr<http::Server> server_;
  Cache cache_{""};
};

TEST_F(Analysis, FindingsFollowEachCommandAndLayersAreFetchedOnce) {
  std::atomic<bool> downloaded = false;
  const Request request{.platform = matcher::Platform{"linux", "arm64"},
                        .containers = {doc::Value(), test::Yaml("command: [/any]")},
                        .on_bytes = [&](const auto&... /*progress*/) { downloaded = true; }};
  for (const bool is_first : {true, false}) {
    const ImageFindings found = test::Must(Ask(request));
    EXPECT_EQ(downloaded.exchange(false), is_first);
    ASSERT_EQ(found.manifests.size(), 1U);
    EXPECT_EQ(found.manifests[0].digest, digest_);
    const std::vector<Findings>& findings = found.manifests[0].by_container;
    EXPECT_EQ(findings.at(0).DownTo(Strength::kHard), Demands{.max_page_size = 4096});
    EXPECT_EQ(findings.at(0).evidence.at(0).file, "/small");
    EXPECT_THAT(findings.at(1).notes, testing::Contains("runs /any"));
    EXPECT_THAT(findings.at(1).evidence, testing::IsEmpty());
  }
  EXPECT_EQ(test::ErrorOf(Ask({.platform = matcher::Platform{"linux", "amd64"}})),
            "it is for linux/arm64, not linux/amd64");
}

TEST_F(Analysis, ACancelledOneLeavesNothingInTheCache) {
  std::atomic<bool> cancelled = false;
  const absl::StatusOr<ImageFindings> stopped =
      Ask({.containers = {doc::Value()},
           .cancelled = &cancelled,
           .on_file = [&](const auto&... /*progress*/) { cancelled = true; }});
  EXPECT_TRUE(absl::IsCancelled(stopped.status())) << stopped.status();
  const ImageFindings found = test::Must(Ask({.containers = {doc::Value()}}));
  EXPECT_EQ(found.manifests.at(0).by_container.at(0).evidence.size(), 1U);
}

}  // namespace
}  // namespace nodefit::analysis
