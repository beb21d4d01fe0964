#include "test/support/fixtures.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <array>
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matcher/doc/documents.h"
#include "matcher/features/feature_json.h"
#include "matcher/spec/parse.h"

namespace nodefit::test {

std::string SourcePath(absl::string_view relative) {
  return absl::StrCat(NODEFIT_SOURCE_DIR, "/", relative);
}

std::string FileContents(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

std::vector<doc::Value> Cases(absl::string_view name) {
  return Must(doc::ParseObjects(FileContents(SourcePath(absl::StrCat("test/cases/", name))), name));
}

doc::Value Yaml(absl::string_view text) {
  return Must(doc::ParseDocument(std::string(text), "test.yaml"));
}

matcher::FeatureSet NodeFeatures(const doc::Value& features) {
  const matcher::FeaturePool pool;
  return matcher::FeatureSet::ForNode(Must(matcher::ParseFeatures(features, pool)).features(),
                                      pool);
}

std::shared_ptr<const matcher::Program> Compile(absl::string_view spec) {
  return std::make_shared<const matcher::Program>(
      Must(matcher::ParseSpec(std::string(spec), "spec.yaml")));
}

std::string SpecOfTerms(absl::string_view terms) {
  return absl::StrCat("version: v1alpha1\ncompatibilities:\n- rules:\n  - matchFeatures: [", terms,
                      "]\n");
}

std::vector<absl::string_view> X86LevelFlags(int level) {
  constexpr auto kAddedBy = std::to_array<absl::string_view>(
      {"CMOV CMPXCHG8 FXSR MMX SSE SSE2 X87", "CX16 LAHF POPCNT SSE3 SSE4 SSE42 SSSE3",
       "AVX AVX2 BMI1 BMI2 F16C FMA3 LZCNT MOVBE", "AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL"});
  std::vector<absl::string_view> flags;
  for (int i = 0; i < level; ++i) {
    for (const absl::string_view flag : absl::StrSplit(kAddedBy.at(i), ' ')) flags.push_back(flag);
  }
  return flags;
}

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "nodefit-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(absl::string_view relative, absl::string_view contents) const {
  const std::filesystem::path file = absl::StrCat(path_, "/", relative);
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

}  // namespace nodefit::test
