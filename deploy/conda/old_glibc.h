#pragma once

// Included ahead of every file of the portable build: what later releases added to glibc 2.17.
// These go straight to the kernel, which says ENOSYS if it is as old.

#include <dirent.h>
#include <fcntl.h>
#include <linux/falloc.h>
#include <linux/memfd.h>
#include <linux/random.h>
#include <linux/stat.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38
#define AT_STATX_FORCE_SYNC 0x2000
#define AT_STATX_DONT_SYNC 0x4000
#define RWF_HIPRI 1
#define IPV6_DONTFRAG 62
#define UDP_SEGMENT 103
#define UDP_GRO 104

inline ssize_t preadv2(int fp, const iovec* vec, int count, off_t offset, int flags) {
  return ::syscall(__NR_preadv2, fp, vec, count, offset, 0L, flags);
}

inline ssize_t pwritev2(int fd, const iovec* iodev, int count, off_t offset, int flags) {
  return ::syscall(__NR_pwritev2, fd, iodev, count, offset, 0L, flags);
}

inline ssize_t copy_file_range(int infd, off_t* pinoff, int outfd, off_t* poutoff, size_t length,
                               unsigned flags) {
  return ::syscall(__NR_copy_file_range, infd, pinoff, outfd, poutoff, length, flags);
}

inline pid_t gettid() { return static_cast<pid_t>(::syscall(__NR_gettid)); }

inline int memfd_create(const char* name, unsigned flags) {
  return static_cast<int>(::syscall(__NR_memfd_create, name, flags));
}

// Like glibc's own, it gives what fstatat knows where the kernel has no such call.
inline int statx(int dirfd, const char* path, int flags, unsigned mask, struct statx* buf) {
  if (::syscall(__NR_statx, dirfd, path, flags, mask, buf) == 0) return 0;
  struct stat old{};
  if (errno != ENOSYS ||
      ::fstatat(dirfd, path, &old, flags & (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) < 0) {
    return -1;
  }
  *buf = {};
  buf->stx_mask = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_INO | STATX_SIZE | STATX_BLOCKS;
  buf->stx_mode = old.st_mode;
  buf->stx_nlink = old.st_nlink;
  buf->stx_ino = old.st_ino;
  buf->stx_size = old.st_size;
  buf->stx_blocks = old.st_blocks;
  buf->stx_dev_major = major(old.st_dev);
  buf->stx_dev_minor = minor(old.st_dev);
  return 0;
}

inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t* actions, int from) {
  DIR* open_now = ::opendir("/proc/self/fd");
  if (open_now == nullptr) return errno;
  while (const dirent* entry = ::readdir(open_now)) {
    const int fd = std::atoi(entry->d_name);
    if (fd >= from && ::fcntl(fd, F_GETFD) == 0) ::posix_spawn_file_actions_addclose(actions, fd);
  }
  return ::closedir(open_now);
}
