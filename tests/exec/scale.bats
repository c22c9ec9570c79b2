#!/usr/bin/env bats
# Large modules, the recorded job graph, and the simulation that replays it. Times are in tests/bench.
# needs: jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  ask_for_parts
  SIMULATE=$ROOT/tests/bench/simulate
}

@test "each of 5,000 kernels is in one part, and an edit changes one part" {
  awk 'BEGIN {
    print "target triple = \"amdgcn-amd-amdhsa\"\ndefine internal float @common(float %x) {\n  ret float %x\n}"
    for (k = 0; k < 5000; k++) {
      printf "define amdgpu_kernel void @k%d(ptr %%p) {\n  %%v0 = call float @common(float %d.0)\n", k, k
      for (i = 1; i < 20; i++) printf "  %%v%d = fmul float %%v%d, %%v0\n", i, i - 1
      print "  store float %v19, ptr %p\n  ret void\n}"
    }
  }' >m.ll
  offcut-split --json -o before m.ll | jq -e '(.parts | length > 8) and .bottleneck.severe == false and
    ([.parts[].kernels[]] | length == 5000 and (unique | length) == 5000)'
  sed -i 's/(float 1234\.0)/(float 0.5)/' m.ll
  offcut-split -o after m.ll
  [[ $(diff -rq before after | wc -l) == 1 ]]
}

@test "the job graph has the link wait for its parts, the bundle for the links, and the object for all, whatever the job count" {
  kernels a b c >k.hip
  export OFFCUT_TRACE=$PWD/trace.json OFFCUT_CACHE=off
  OFFCUT_JOBS=1 split -fno-hip-new-launch-api --offload-arch=gfx1030 -c k.hip
  OFFCUT_JOBS=4 split -fno-hip-new-launch-api --offload-arch=gfx1030 -c k.hip
  jq -e 'map(select(.name == "job_graph").args.nodes) | length == 2 and all(. as $nodes |
    def before: (.after[] | $nodes[.[0]]) | (., before);
    def jobs_before($job): [$nodes[] | select(.job == $job) | before | .job // empty] | unique;
    (jobs_before("gfx90a link") | (map(select(test("^gfx90a part"))) | length == 3) and
      any(. == "gfx90a front end") and all(test("gfx1030|host") | not)) and
    (jobs_before("bundle") | all(test("^host") | not) and (map(select(test("link$"))) | length == 2)) and
    (jobs_before("embed") | any(test("^host")) and any(. == "bundle")))' trace.json
  # On one core, the nodes add up to the command's CPU time.
  local predicted
  predicted=$("$SIMULATE" --trace trace.json --cores 1 | awk 'NR == 2 { print $3 }')
  assert_report ".cpu_seconds / $predicted | . > 0.9 and . < 1.1"
}

@test "the simulation follows priorities, meeting points and phases" {
  # After a plan of 1 s: a front end of 2 s, which hands out parts of 1, 1 and 4 s; then a link of 1 s.
  jq -n 'def node($seconds; $priority; $after): { job: "j", phase: 1, needs_token: true, cpu_seconds: $seconds,
      priority: $priority, after: $after };
    [{ name: "process_name", args: { name: "k.hip" } }, { name: "job_graph", args: { serial_cpu_seconds: 0.5, nodes: [
      node(1; 0; []) + { phase: 0, needs_token: false }, node(2; 9; []),
      node(1; 1; [[1, 2]]), node(1; 1; [[1, 2]]), node(4; 4; [[1, 2]]),
      node(1; 0; [[2, 1], [3, 1], [4, 4]]) + { keeps_token: true }] } }]' >trace.json
  run -0 "$SIMULATE" --trace trace.json --cores 1,2,128
  [[ $output == "k.hip: simulation: 10.500 s on 1 cores, 8.500 s on 2 cores, 8.500 s on 128 cores" ]]
  jq '.[1].args.nodes[4].priority = 0' trace.json >late.json
  run -0 "$SIMULATE" --trace late.json --cores 2
  [[ $output == *"9.500 s on 2 cores" ]]
  echo '[]' >empty.json
  run -2 "$SIMULATE" --trace empty.json
  [[ $output == *"empty.json: not a trace"* ]]
}
