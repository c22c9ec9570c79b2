#!/usr/bin/env bats
# Job slots and repack's workers under the limits of a cgroup, with made-up files in place of /sys/fs/cgroup.
load ../helpers/common

setup() {
  common_setup
  unshare --mount true 2>/dev/null || skip "mount namespaces are not available"
  (($(nproc) > 1)) || skip "there is only one processor"
  mkdir -p groups/{cpu,memory}
}

in_groups() {
  # shellcheck disable=SC2016  # for the inner shell
  unshare --mount sh -ec 'mount --bind groups /sys/fs/cgroup; exec "$@"' sh "$@"
}

# The files of both versions are written, since the machine decides which are read.
grant_processors() {
  echo "${1}00000 100000" >groups/cpu.max
  echo "${1}00000" >groups/cpu/cpu.cfs_quota_us
  echo 100000 >groups/cpu/cpu.cfs_period_us
}

grant_mebibytes() {
  echo $(($1 << 20)) | tee groups/memory.max >groups/memory/memory.limit_in_bytes
}

@test "a quota of CPU time bounds the job slots and repack's workers" {
  local count
  for count in 1 2; do
    grant_processors "$count"
    run -1 in_groups offcut --doctor false
    [[ $output == *"Jobs:  $count, shared"* && $(in_groups "$BUILD/tools/count-workers") == "$count" ]]
  done
}

@test "a quota of CPU time bounds the host threads of offloaded loops" {
  local count
  for count in 1 2; do
    grant_processors "$count"
    [[ $(in_groups "$BUILD/tools/count-host-threads" "$BUILD/lib/offcut/plugins-1/host.so") == "$count" ]]
  done
}

@test "a memory limit bounds repack's workers" {
  grant_mebibytes 1000
  [[ $(in_groups "$BUILD/tools/count-workers") == 1 ]]
}
