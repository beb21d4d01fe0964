#include "extender/registry/layers/scratch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "extender/io/system/files.h"

namespace nodefit::layers {
namespace {

std::string ScratchParent() {
  const std::string chosen = Environment("TMPDIR");
  return chosen.empty() ? "/var/tmp" : chosen;
}

}  // namespace

std::string ScratchNamePattern() { return ScratchParent() + "/nodefit-draft-XXXXXX"; }

absl::Status ScratchError(int error) {
  return absl::InternalError(absl::StrCat("scratch space in ", ScratchParent(), ": ",
                                          std::generic_category().message(error),
                                          "; TMPDIR names another folder"));
}

absl::StatusOr<std::unique_ptr<ScratchFile>> ScratchFile::Create() {
  std::string name = ScratchNamePattern();
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return ScratchError(errno);
  unlink(name.c_str());
  return std::make_unique<ScratchFile>(descriptor);
}

ScratchFile::~ScratchFile() { close(descriptor_); }

absl::StatusOr<uint64_t> ScratchFile::Extend(uint64_t size) {
  const uint64_t offset = size_;
  if (ftruncate(descriptor_, static_cast<off_t>(offset + size)) != 0) return ScratchError(errno);
  size_ += size;
  return offset;
}

absl::Status ScratchFile::Write(uint64_t offset, absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ScratchError(errno);
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<Mapping> Mapping::Of(const Contents& contents) {
  Mapping mapping;
  if (contents.size == 0) return mapping;
  const uint64_t lead = contents.offset % sysconf(_SC_PAGESIZE);
  const size_t length = lead + contents.size;
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, contents.file->descriptor(),
                     static_cast<off_t>(contents.offset - lead));
  if (start == MAP_FAILED) return ScratchError(errno);
  mapping.pages_ = {static_cast<char*>(start), Unmapper{length}};
  mapping.bytes_ = {mapping.pages_.get() + lead, contents.size};
  return mapping;
}

void Mapping::DropPages() const {
  if (pages_ != nullptr) madvise(pages_.get(), pages_.get_deleter().length, MADV_DONTNEED);
}

void Mapping::Unmapper::operator()(char* start) const { munmap(start, length); }

}  // namespace nodefit::layers
