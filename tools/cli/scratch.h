// Bytes that last no longer than the run. Failures throw IoError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wavefeed::cli {

/// A file in $TMPDIR that has no name, so that even a kill leaves nothing behind.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  int descriptor() const { return descriptor_; }

  void Write(std::uint64_t offset, std::string_view bytes);
  /// Fewer than `count` bytes at the end of the file.
  std::string Read(std::uint64_t offset, std::size_t count) const;

  /// Throws the IoError for a scratch file that failed with this errno.
  [[noreturn]] static void Fail(int error);

 private:
  int descriptor_;
};

/// A ScratchFile whose first few MiB stay in memory, and which has no descriptor until it grows.
class Spool {
 public:
  void Write(std::uint64_t offset, std::string_view bytes);
  /// Some of the `count` bytes at `offset`, which have been written: at least one, and a few MiB at
  /// most.
  std::string ReadSome(std::uint64_t offset, std::uint64_t count) const;

 private:
  std::string head_;
  std::optional<ScratchFile> rest_;
};

}  // namespace wavefeed::cli
