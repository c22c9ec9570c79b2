#!/usr/bin/env bats
# Parts through srun, on a cluster of two nodes that the test starts on loopback. It needs root, and Debian's
# slurmctld, slurmd, slurm-client and munge. Those start services, so use a container.
# It is not part of tests/run:
#
#   bats tests/cluster
# shellcheck disable=SC2016  # The wrapper expands its own variables.

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/cuda
load ../helpers/farm

nodes_are_idle() {
  [[ $(sinfo -h -t idle -o %D 2>/dev/null) == 2 ]]
}

start_cluster() {
  local ports=("$(free_port)" "$(free_port)" "$(free_port)")
  mkdir -p state spool-one spool-two
  mungekey --keyfile "$PWD/munge.key"
  munged --foreground --force --key-file "$PWD/munge.key" --socket "$PWD/munge.socket" --pid-file "$PWD/munge.pid" \
    --seed-file "$PWD/munge.seed" >>servers.log 2>&1 3>&- &
  SERVERS+=($!)
  wait_until test -S munge.socket
  export SLURM_CONF=$PWD/slurm.conf
  cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=${ports[0]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$PWD/munge.socket
SlurmUser=root
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool-%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd-%n.pid
SlurmdParameters=config_overrides
SlurmdTimeout=10
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
NodeName=one NodeHostname=one NodeAddr=127.0.0.1 Port=${ports[1]} CPUs=2
NodeName=two NodeHostname=two NodeAddr=127.0.0.1 Port=${ports[2]} CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
  start_server "${ports[0]}" slurmctld -D
  start_server "${ports[1]}" slurmd -D -N one
  start_server "${ports[2]}" slurmd -D -N two
  NODE_TWO=${SERVERS[-1]}
  wait_until nodes_are_idle
}

setup() {
  farm_setup
  need slurmctld slurmd srun munged
  ((EUID == 0)) || skip "slurmd needs root"
  for i in {1..8}; do
    echo "extern \"C\" __global__ void more$i(int *p) { p[threadIdx.x] *= $i; }"
  done >>plain.hip
  alone build
  mv plain.o alone.o
  start_cluster
  # On a node. While the file "hold" exists, a part on node two notes its processes and stays there.
  cat >on-node <<'END'
#!/bin/bash
echo "$SLURMD_NODENAME" >>nodes
if [[ $SLURMD_NODENAME == two && -e hold ]]; then
  echo "$PPID $$" >>held
  exec sleep 600
fi
exec "$@"
END
  chmod +x on-node
  export OFFCUT_RUNNER="srun --quiet --ntasks=1 --job-name=offcut $PWD/on-node"
}

teardown() {
  [[ -z ${SLURM_CONF:-} ]] || { scancel --name=offcut && tail -n 20 servers.log; }
  stop_servers
}

node_two_is_full() {
  [[ -e held && $(wc -l <held) == 2 ]]
}

queue_is_empty() {
  [[ -z $(squeue -h -t pending,running) ]]
}

@test "objects built through Slurm are byte-identical to local ones" {
  OFFCUT_JOBS=1 build
  assert_split '.parts == 12 and .runner_parts == 12'
  cmp alone.o plain.o
  [[ $(sort -u nodes | xargs) == 'one two' ]]
}

@test "and so are nvcc's" {
  need nvcc
  small_cuda_source >k.cu
  for kind in c ptx; do
    alone offcut nvcc -arch=sm_80 "-$kind" k.cu -o here
    offcut nvcc -arch=sm_80 "-$kind" k.cu -o there
    assert_parts '.runner_parts == .parts'
    cmp here there
  done
}

@test "also when a node is lost in the middle of the build" {
  touch hold
  build 3>&- &
  local builder=$!
  wait_until node_two_is_full
  stop_server "$NODE_TWO"
  xargs kill -KILL <held
  wait "$builder"
  assert_split '.parts_compiled == 12 and .runner_failures >= 2 and .runner_parts > 0'
  cmp alone.o plain.o
}

@test "also when a node hangs, and no job is left behind" {
  touch hold
  OFFCUT_RUNNER_TIMEOUT=20 build
  assert_split '.parts_compiled == 12 and .runner_parts > 0 and (.runner_problem | test("no reply in 20 s"))'
  cmp alone.o plain.o
  wait_until queue_is_empty
}
