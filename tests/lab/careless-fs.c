// usage: careless-fs FAULT DIRECTORY MOUNT
// Shows DIRECTORY at MOUNT, and breaks one promise of a file system:
//   exclusive   O_EXCL, mkdir and link all succeed for a name that is there
//   rename      a rename removes the old file first
// Two mounts of one directory are two clients, whose locks do not exclude each other.
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <dirent.h>
#include <stdio.h>

static int root;
static const char* fault;

static const char* within(const char* path) { return path[1] != 0 ? path + 1 : "."; }
static int outcome(long result) { return result < 0 ? -errno : (int)result; }
static int made(int result) {
  return result < 0 && errno == EEXIST && strcmp(fault, "exclusive") == 0 ? 0 : outcome(result);
}

static void* begin(struct fuse_conn_info* connection, struct fuse_config* config) {
  config->entry_timeout = config->attr_timeout = 0;
  config->hard_remove = config->direct_io = 1;
  return NULL;
}

static int describe(const char* path, struct stat* facts, struct fuse_file_info* file) {
  if (file != NULL) return outcome(fstat(file->fh, facts));
  if (path == NULL) return -ESTALE;
  const int result = outcome(fstatat(root, within(path), facts, AT_SYMLINK_NOFOLLOW));
  // So that the other client has time to make the name too.
  if (result == -ENOENT && strcmp(fault, "exclusive") == 0) usleep(2000);
  return result;
}

static int list(const char* path, void* to, fuse_fill_dir_t add, off_t offset, struct fuse_file_info* file,
                enum fuse_readdir_flags flags) {
  DIR* directory = fdopendir(openat(root, within(path), O_RDONLY));
  if (directory == NULL) return -errno;
  for (struct dirent* entry; (entry = readdir(directory)) != NULL;) add(to, entry->d_name, NULL, 0, 0);
  return closedir(directory);
}

static int create(const char* path, mode_t mode, struct fuse_file_info* file) {
  const int flags = strcmp(fault, "exclusive") == 0 ? file->flags & ~O_EXCL : file->flags;
  const int fd = openat(root, within(path), flags, mode);
  file->fh = fd;
  return fd < 0 ? -errno : 0;
}

static int open_file(const char* path, struct fuse_file_info* file) { return create(path, 0, file); }
static int release(const char* path, struct fuse_file_info* file) { return close(file->fh); }
static int read_file(const char* path, char* to, size_t bytes, off_t offset, struct fuse_file_info* file) {
  return outcome(pread(file->fh, to, bytes, offset));
}
static int write_file(const char* path, const char* from, size_t bytes, off_t offset, struct fuse_file_info* file) {
  return outcome(pwrite(file->fh, from, bytes, offset));
}
static int cut(const char* path, off_t bytes, struct fuse_file_info* file) {
  return outcome(file != NULL ? ftruncate(file->fh, bytes) : truncate(within(path), bytes));
}
static int make_directory(const char* path, mode_t mode) { return made(mkdirat(root, within(path), mode)); }
static int link_file(const char* from, const char* to) { return made(linkat(root, within(from), root, within(to), 0)); }
static int remove_file(const char* path) { return outcome(unlinkat(root, within(path), 0)); }
static int remove_directory(const char* path) { return outcome(unlinkat(root, within(path), AT_REMOVEDIR)); }
static int measure(const char* path, struct statvfs* space) { return outcome(fstatvfs(root, space)); }

static int rename_file(const char* from, const char* to, unsigned flags) {
  if (strcmp(fault, "rename") == 0 && unlinkat(root, within(to), 0) == 0) usleep(1000);
  return outcome(renameat(root, within(from), root, within(to)));
}

int main(int count, char** words) {
  if (count != 4) return 2;
  fault = words[1];
  root = open(words[2], O_RDONLY);
  if (root < 0 || fchdir(root) < 0) return 1;
  const struct fuse_operations calls = {
      .init = begin, .getattr = describe, .readdir = list, .create = create, .open = open_file, .release = release,
      .read = read_file, .write = write_file, .truncate = cut, .mkdir = make_directory, .link = link_file,
      .unlink = remove_file, .rmdir = remove_directory, .rename = rename_file, .statfs = measure};
  return fuse_main(3, ((char*[]){words[0], "-f", words[3], NULL}), &calls, NULL);
}
