#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/code_map.h"
#include "matcher/elf/elf_file.h"

namespace nodefit::matcher {

// Where a run of an amd64 file is sure to begin, and the ways out of it through the C library.
struct Startup {
  // A function that runs whenever the file is started or loaded.
  struct Root {
    absl::string_view name;  // "the entry point", "main" or "an initializer".
    uint64_t address = 0;
  };
  std::vector<Root> roots;
  // The addresses of the pointers through which the file calls exit, exec and their kin.
  absl::flat_hash_set<uint64_t> exit_pointers;
};

// Returns ResourceExhausted past limits.h. What cannot be found is left out.
absl::StatusOr<Startup> FindStartup(const ElfFile& file, const CodeMap& code);

}  // namespace nodefit::matcher
