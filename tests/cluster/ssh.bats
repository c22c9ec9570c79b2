#!/usr/bin/env bats
# Parts through ssh, to a server that the test starts on loopback with keys of its own. It needs Debian's
# openssh-server, which starts a server on port 22, so use a container. It is not part of tests/run:
#
#   bats tests/cluster/ssh.bats

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/farm

setup() {
  farm_setup
  need sshd ssh ssh-keygen
  alone build
  mv plain.o alone.o

  local port
  port=$(free_port)
  ssh-keygen -q -t ed25519 -N '' -f host-key
  ssh-keygen -q -t ed25519 -N '' -f user-key
  cp user-key.pub authorized
  echo "[127.0.0.1]:$port $(<host-key.pub)" >known
  ((EUID != 0)) || mkdir -p /run/sshd
  start_server "$port" "$(command -v sshd)" -D -e -f /dev/null -h "$PWD/host-key" -o "ListenAddress=127.0.0.1:$port" \
    -o "AuthorizedKeysFile=$PWD/authorized" -o PasswordAuthentication=no -o StrictModes=no -o PidFile=none
  export OFFCUT_RUNNER="ssh -T -F none -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none \
-o UserKnownHostsFile=$PWD/known -i $PWD/user-key -p $port 127.0.0.1"
}

teardown() {
  stop_servers
}

@test "objects built through ssh are byte-identical to local ones" {
  build
  assert_split '.parts == 4 and .runner_parts == 4 and .runner_problem == null'
  cmp alone.o plain.o
}

@test "a server that refuses the key leaves the parts here, and the report says why" {
  : >authorized
  build
  assert_split '.parts_compiled == 4 and .runner_parts == 0 and (.runner_problem | test("Permission denied"))'
  cmp alone.o plain.o
}
